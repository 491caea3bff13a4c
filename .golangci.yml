version: "2"
run:
  build-tags: [limits, disable_grpc_modules]
linters:
  default: standard
  enable:
    - bodyclose
    - copyloopvar
    - depguard
    - errorlint
    - exhaustive
    - forbidigo
    - gocritic
    - lll
    - misspell
    - nilerr
    - noctx
    - nolintlint
    - revive
    - unconvert
    - usestdlibvars
  settings:
    exhaustive:
      default-signifies-exhaustive: true
    forbidigo: # in workflows only, where workflowcheck does not follow a method that is passed as a value
      analyze-types: true
      forbid:
        - {pattern: '^time\.(Now|Since|Until|Sleep|After|AfterFunc|Tick|NewTicker|NewTimer)$', msg: use the workflow's clock}
        - {pattern: '^(uuid\.(New|NewString|NewRandom|NewV7)|rand\..*)$', msg: a replay would get another value}
        - {pattern: '^maps\.(All|Keys|Values)$', msg: a replay would get another order}
        - {pattern: '^(os|sync)\..*$', msg: use an activity or the workflow package}
    lll:
      line-length: 120
    staticcheck:
      checks: [all, -ST1000, -ST1005] # an error may start with a name, such as Docker
    depguard:
      rules: # the arrows of docs/architecture.md
        nouns:
          files: ["**/sandbox/*.go", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn, desc: sandbox depends on no other part}
            - {pkg: os, desc: sandbox does no I/O}
        shared:
          files: ["**/internal/{agents,api,checkpoint,duplex,gatewayapi,git,guestapi,home,pace,transcript}/**", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn/internal/client, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/internal/server, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/internal/guest$, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/internal/guest/, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/internal/dev, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/starter, desc: a shared package depends on no program}
            - {pkg: github.com/respawn/respawn/worker, desc: a shared package depends on no program}
            - {pkg: go.temporal.io, desc: the guest links no Temporal}
            - {pkg: github.com/docker/docker, desc: the guest links no Docker code}
            - {pkg: gocloud.dev, desc: the guest links no cloud code}
        client:
          files: ["**/starter/*.go", "**/internal/client/**", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn/internal/server, desc: a client reaches the server over HTTP}
            - {pkg: github.com/respawn/respawn/workflows, desc: a client reaches the server over HTTP}
            - {pkg: github.com/respawn/respawn/activities, desc: a client reaches the server over HTTP}
            - {pkg: github.com/respawn/respawn/internal/guest$, desc: a client reaches a guest through the server}
            - {pkg: github.com/respawn/respawn/internal/guest/, desc: a client reaches a guest through the server}
            - {pkg: github.com/docker/docker, desc: a client links no Docker code}
            - {pkg: gocloud.dev, desc: a client links no cloud code}
        launchers:
          files:
            - "**/starter/*.go"
            - "**/internal/client/**"
            - "!**/internal/client/cli/{cli,dev,doctor,worker}.go"
            - "!$test"
          deny:
            - {pkg: github.com/respawn/respawn/worker, desc: only the commands that run or check a worker link one}
            - {pkg: github.com/respawn/respawn/internal/dev, desc: only the commands that run a worker link dev}
        server:
          files: ["**/{worker,workflows,activities}/*.go", "**/internal/server/**", "!$test"]
          allow:
            - github.com/respawn/respawn/internal/guest/procs # the process runtime ends processes as a guest does
          list-mode: lax
          deny:
            - {pkg: github.com/respawn/respawn/starter, desc: a request goes one way; call the service}
            - {pkg: github.com/respawn/respawn/internal/client, desc: the server depends on no client}
            - {pkg: github.com/respawn/respawn/internal/guest$, desc: the server reaches a guest through guestapi}
            - {pkg: github.com/respawn/respawn/internal/guest/, desc: the server reaches a guest through guestapi}
            - {pkg: github.com/respawn/respawn/internal/gateway$, desc: the server reaches a gateway through gatewayapi}
            - {pkg: github.com/respawn/respawn/internal/dev, desc: the server runs without dev}
        routes:
          files: ["**/internal/server/httpapi/**", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn/internal/server/store, desc: a route calls the service}
            - {pkg: github.com/respawn/respawn/internal/server/engine, desc: a route calls the service}
            - {pkg: github.com/respawn/respawn/internal/server/fleet, desc: a route calls the service}
            - {pkg: github.com/respawn/respawn/internal/server/dispatch, desc: a route calls the service}
            - {pkg: go.temporal.io, desc: a route calls the service}
        workflows:
          files: ["**/workflows/*.go", "**/internal/server/{records,steps,wire}/*.go", "!$test"]
          list-mode: lax
          allow: [github.com/respawn/respawn/internal/server/records, github.com/respawn/respawn/internal/server/steps, github.com/respawn/respawn/internal/server/wire]
          deny:
            - {pkg: github.com/respawn/respawn/internal/server, desc: workflow code does no I/O; declare an activity in steps}
            - {pkg: github.com/respawn/respawn/activities, desc: workflow code names activities through steps}
            - {pkg: os, desc: workflow code does no I/O}
        below-temporal:
          files: ["**/internal/server/{egress,engine,fleet,runtimes,secrets,store}/**", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: nothing beneath the activities calls up into Temporal}
            - {pkg: github.com/respawn/respawn/internal/server/dispatch, desc: nothing beneath the activities calls up into Temporal}
            - {pkg: github.com/respawn/respawn/internal/server/service, desc: nothing beneath the activities calls up into the service}
        guest:
          files: ["**/cmd/respawn-guest/*.go", "**/internal/{gateway,guest}/**", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn/internal/server, desc: the guest knows the server only through guestapi}
            - {pkg: github.com/respawn/respawn/internal/client, desc: the guest depends on no client}
            - {pkg: github.com/respawn/respawn/starter, desc: the guest depends on no client}
            - {pkg: github.com/respawn/respawn/internal/dev, desc: the guest runs without dev}
            - {pkg: go.temporal.io, desc: the guest links no Temporal}
            - {pkg: github.com/docker/docker, desc: the guest links no Docker code}
            - {pkg: gocloud.dev, desc: the guest links no cloud code}
        temporal-server:
          files: ["!**/internal/dev/devserver/*.go", "!**/cmd/respawn/*.go", "!**/testsuite/internal/cluster/*.go"]
          deny:
            - {pkg: go.temporal.io/server, desc: it takes minutes to compile}
            - {pkg: github.com/respawn/respawn/internal/dev/devserver, desc: cmd/respawn alone hands it on}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^workflows/}
      - {linters: [forbidigo], path: _test\.go$}
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
formatters:
  enable: [gofmt]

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
    staticcheck:
      checks: [all, -ST1000, -ST1005] # an error may start with a name, such as Docker
    depguard:
      rules:
        nouns:
          files: ["**/sandbox/*.go", "!$test"]
          deny:
            - {pkg: github.com/respawn/respawn, desc: sandbox depends on no other part}
            - {pkg: os, desc: sandbox does no I/O}
        client:
          files: ["**/starter/*.go", "**/internal/{ops,wire,home,localfiles,guestapi,checkpoint,agents}/*.go", "!$test"]
          deny:
            - {pkg: github.com/docker/docker, desc: starter links no Docker code}
            - {pkg: github.com/respawn/respawn/internal/runtimes, desc: starter links no Docker code}
            - {pkg: gocloud.dev, desc: starter links no cloud code}
            - {pkg: github.com/respawn/respawn/internal/store, desc: starter links no cloud code}
        guest:
          files: ["**/cmd/respawn-guest/*.go", "**/internal/{guest,guestapi,acp,agents,agents/scripted,checkpoint,mask,procs}/*.go", "!$test"]
          deny:
            - {pkg: go.temporal.io, desc: the guest links no Temporal}
            - {pkg: github.com/respawn/respawn/internal/wire, desc: the guest links no Temporal}
            - {pkg: github.com/docker/docker, desc: the guest links no Docker code}
            - {pkg: gocloud.dev, desc: the guest links no cloud code}
        server:
          files: ["!**/internal/devserver/*.go", "!**/cmd/respawn/*.go", "!**/testsuite/internal/cluster/*.go"]
          deny:
            - {pkg: go.temporal.io/server, desc: it takes minutes to compile}
            - {pkg: github.com/respawn/respawn/internal/devserver, desc: cmd/respawn alone hands it on}
  exclusions:
    presets: [std-error-handling]
    rules:
      - {linters: [forbidigo], path-except: ^workflows/}
issues:
  max-same-issues: 0
  max-issues-per-linter: 0
formatters:
  enable: [gofmt]

# Everything is built without cgo: the guest must run in any image, and one build cache then serves all.
export CGO_ENABLED := 0
# The tag drops a part of the GCS client that is not used, and that every command would have to initialise.
export GOFLAGS := $(shell go env GOFLAGS) -trimpath -tags=disable_grpc_modules

PREFIX  ?= $(HOME)/.local
VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo unknown)
LDFLAGS := -s -w -X github.com/respawn/respawn/internal/api.stamped=$(VERSION)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64
DIST    ?= dist
# RELEASE is the commit of the last release, which tests hold today's code to.
RELEASE := d8c918e
# SQLite imports this module. With its own version of it, RELEASE would compile SQLite and the Temporal server again.
HUMANIZE = $(shell go list -m -f '{{.Path}}@{{.Version}}' github.com/dustin/go-humanize)

GOTEST := go test -vet=off -count=1
# These packages link the Temporal server, which would take minutes to compile again for the race detector.
LINK_TEMPORAL := ./cmd/respawn ./internal/dev/devserver
PACKAGES = $(filter-out $(shell go list ./testsuite/... $(LINK_TEMPORAL)),$(shell go list ./...))

.PHONY: build released demo test test-quick test-race lint fuzz histories docs bench install dist clean

build: ## bin/respawn, and bin/respawn-guest for Linux
	go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/respawn
	GOOS=linux go build -ldflags '$(LDFLAGS)' -o bin/ ./cmd/respawn-guest

released: ## the source and programs of RELEASE, in .release
	@test "$$(cat .release/commit 2>/dev/null)" = $(RELEASE) || { \
		git cat-file -e $(RELEASE) && rm -rf .release && mkdir .release && git archive $(RELEASE) | tar -x -C .release && \
		go -C .release get $(HUMANIZE) && $(MAKE) -C .release build VERSION=$(RELEASE) && echo $(RELEASE) > .release/commit; }

demo: build
	bin/respawn demo

test: build ## every test that this machine can run; it names the rest
	-@$(MAKE) --no-print-directory released
	@export RESPAWN_TEST_SKIPS=$$(mktemp); \
	$(GOTEST) -timeout 60m -parallel 5 $(TESTFLAGS) ./...; status=$$?; \
	cat "$$RESPAWN_TEST_SKIPS"; rm "$$RESPAWN_TEST_SKIPS"; exit $$status

test-quick: build ## each package's own tests and the replay of histories, with no Docker
	$(GOTEST) -short $(TESTFLAGS) $(PACKAGES)
	$(GOTEST) -run 'TestRecordedHistoriesReplay|TestTheCrashMatrixAnswers' ./testsuite

test-race: build ## the quick tests under the race detector, which needs a C compiler
	CGO_ENABLED=1 $(GOTEST) -race -short $(TESTFLAGS) $(PACKAGES)

lint:
	go vet ./...
	golangci-lint run
	workflowcheck -config workflowcheck.yaml ./workflows

fuzz:
	go test -run '^$$' -fuzz FuzzParse -fuzztime 30s ./internal/client/specfile
	go test -run '^$$' -fuzz FuzzParse -fuzztime 30s ./internal/server/secrets
	go test -run '^$$' -fuzz FuzzParse -fuzztime 30s ./internal/transcript
	go test -run '^$$' -fuzz FuzzExtract -fuzztime 30s ./internal/checkpoint
	go test -run '^$$' -fuzz FuzzReadEvents -fuzztime 30s ./internal/server/engine

histories: build ## record the replay histories that are missing
	cd testsuite && go test -count=1 -run 'TestRecordHistories|TestABucketOfFormat' -record

docs: ## docs/commands.md
	go test ./internal/client/cli -run TestTheCommandReferenceIsCurrent -update

bench: build
	go run ./bench $(BENCHFLAGS)

install: build
	mkdir -p '$(DESTDIR)$(PREFIX)/bin'
	install bin/respawn bin/respawn-guest '$(DESTDIR)$(PREFIX)/bin'

dist: ## an archive for each of TARGETS, with the Linux guest of its architecture
	set -e; for target in $(TARGETS); do \
		os=$${target%/*} arch=$${target#*/}; name=respawn-$(VERSION)-$$os-$$arch; \
		GOOS=$$os GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o $(DIST)/$$name/ ./cmd/respawn; \
		GOOS=linux GOARCH=$$arch go build -ldflags '$(LDFLAGS)' -o $(DIST)/$$name/ ./cmd/respawn-guest; \
		cp LICENSE README.md $(DIST)/$$name; \
		tar -C $(DIST) -czf $(DIST)/$$name.tar.gz $$name; \
		rm -r $(DIST)/$$name; \
	done

clean:
	rm -rf bin dist .release

# A part with build steps of its own keeps them in app/PART/*.mk, and adds their
# targets to these lists: GENERATED is made before any Go code is compiled, and
# LINTS and TESTS run with `make lint` and `make test`.
GENERATED :=
LINTS :=
TESTS :=
PROGRAMS := ./cmd/hesperd ./cmd/hesper-relay
# These start for every command and hook, and start faster without libc.
PURE_PROGRAMS := ./cmd/hesperctl ./cmd/hesper-keeper ./cmd/hesper-acp
# This leaves out the manual-page writer, which would be set up at every start.
export PURE_TAGS := urfave_cli_no_docs

# One set of flags everywhere, so that builds, tests and lint share Go's cache.
export GOFLAGS += -trimpath -buildvcs=false
GOLANGCI_LINT ?= golangci-lint
# Its cache names files by absolute path, so one shared with another checkout misleads it.
export GOLANGCI_LINT_CACHE := $(CURDIR)/bin/lint-cache
# The tests run the programs in bin/, which Go's test cache cannot see.
GO_TEST = HESPER_TEST_BIN='$(CURDIR)/bin' go test -count=1 -parallel 4 -timeout 30m
# The packages whose tests exercise goroutines in their own process.
CONCURRENT = $(shell go list ./... | grep -E '^hesper/(crdt|transport|relayd$$|pty/(keeper|attach)|node/(api|agent|pool|outbox|forward|awake)$$)')

.DEFAULT_GOAL := build
-include app/*/*.mk

.PHONY: generate build run test test-long test-race lint bench demo clean

generate: $(GENERATED)

build: generate
	go build -o bin/ $(PROGRAMS)
	CGO_ENABLED=0 go build -tags $(PURE_TAGS) -o bin/ $(PURE_PROGRAMS)

run: build
	bin/hesperctl open

test: build $(TESTS)
	@: >bin/skips
	HESPER_TEST_SKIPS='$(CURDIR)/bin/skips' $(GO_TEST) $(TESTFLAGS) ./...
	@sort bin/skips | uniq -c

test-long: build
	$(GO_TEST) -tags long -timeout 2h $(TESTFLAGS) ./...

test-race: build
	$(GO_TEST) -race $(TESTFLAGS) $(CONCURRENT)

# The linters find a cgo file by a path in Go's cache, which under -trimpath may be another
# checkout's. A flag that has no other effect gives this one its own entry.
lint: generate $(LINTS)
	GOFLAGS="$$GOFLAGS -gcflags=hesper/crdt=-I=$$(pwd | cksum | tr -d ' ')" $(GOLANGCI_LINT) run

bench: build
	go build -o bin/ ./cmd/hesper-bench
	HESPER_TEST_BIN='$(CURDIR)/bin' bin/hesper-bench $(BENCHFLAGS)

demo: build
	go build -o bin/ ./cmd/hesper-demo
	HESPER_TEST_BIN='$(CURDIR)/bin' bin/hesper-demo

clean:
	rm -rf bin dist

.PHONY: soak
SOAK ?= 30m
soak: build
	$(GO_TEST) -tags long -timeout 0 -v -run '^TestSoak$$' ./node/e2e -soak $(SOAK)

.PHONY: reference
reference:
	CGO_ENABLED=0 go run ./cmd/hesperctl reference > docs/reference.md

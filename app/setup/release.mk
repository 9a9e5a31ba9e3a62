# Installing, and the archives of a release. See docs/install.md.
PREFIX ?= $(HOME)/.local
TARGETS ?= darwin/arm64 darwin/amd64 linux/amd64 linux/arm64
# Where the cask downloads the archives from.
RELEASE_URL ?= file://$(CURDIR)/dist
# The tag of this commit, or else the source's own version and the commit.
VERSION ?= $(or $(patsubst v%,%,$(shell git describe --tags --exact-match --match 'v[0-9]*' 2>/dev/null)), \
	$(shell sed -n 's/^var Version = "\(.*\)"/\1/p' node/api/paths.go)$(addprefix .g,$(shell git rev-parse --short HEAD 2>/dev/null)))
RELEASE = VERSION='$(VERSION)' PROGRAMS='$(PROGRAMS)' PURE_PROGRAMS='$(PURE_PROGRAMS)' RELEASE_URL='$(RELEASE_URL)' app/setup/release

.PHONY: install uninstall dist
install: generate
	NATIVE=1 $(RELEASE)/stage.sh $(shell go env GOHOSTOS)/$(shell go env GOHOSTARCH) dist/work/native
	PREFIX='$(PREFIX)' dist/work/native/install.sh

uninstall:
	PREFIX='$(PREFIX)' app/setup/release/install.sh --uninstall

dist: generate
	$(RELEASE)/dist.sh $(TARGETS)

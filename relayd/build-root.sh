#!/bin/sh
# build-root.sh DIR fills DIR with what the relay's image holds.
set -eu
mkdir -p "$1/data"
CGO_ENABLED=0 GOOS=linux go build -trimpath -buildvcs=false -ldflags='-s -w' -o "$1/hesper-relay" ./cmd/hesper-relay

#!/bin/bash
# Usage: build.sh OS/ARCH FOLDER. Builds every program for one target, with the
# system's own C compiler if NATIVE is set. The Makefile sets the rest.
# shellcheck disable=SC2086 # the lists are split into words
set -euo pipefail
export GOOS=${1%/*} GOARCH=${1#*/}
out=$2
ldflags="-s -w -X hesper/node/api.Version=$VERSION"
cpu=${GOARCH/amd64/x86_64}

CGO_ENABLED=0 go build -tags "$PURE_TAGS" -ldflags "$ldflags" -o "$out/" $PURE_PROGRAMS
CGO_ENABLED=0 go build -ldflags "$ldflags" -tags "$WINDOW_TAGS" -o "$out/" ./cmd/hesper-app

case ${NATIVE:+native/}$(go env GOHOSTOS)/$GOOS in
native/*) ;;
darwin/darwin)
	export CC="cc -arch $cpu -mmacosx-version-min=13.0"
	;;
*/darwin)
	sdk=$PWD/dist/work/macos-stubs
	"$(dirname "$0")/macos-stubs.sh" "$sdk"
	export CC="zig cc -target ${cpu/arm64/aarch64}-macos.13.0" CPATH=$sdk/include
	ldflags+=" -extldflags '\"-L$sdk\" \"-F$sdk\"'"
	;;
*/linux)
	# An old glibc, so that the archive runs on every supported distribution.
	export CC="zig cc -target ${cpu/arm64/aarch64}-linux-gnu.2.28"
	ldflags+=" -extldflags -lunwind"
	;;
esac
CGO_ENABLED=1 go build -ldflags "$ldflags" -o "$out/" $PROGRAMS

#!/bin/bash
# Usage: notices.sh OS/ARCH. Prints the licences of all that the programs
# contain, and fails if one has none.
# shellcheck disable=SC2086 # the lists are split into words
set -euo pipefail

# section NAME FOLDER
section() {
	local files
	files=$(find "$2/" -maxdepth 1 -type f \( -iname 'licen[cs]e*' -o -iname 'copying*' -o -iname 'notice*' -o -iname 'patents*' \) | sort)
	if [ -z "$files" ]; then
		echo "error: $1 has no licence file in $2" >&2
		exit 1
	fi
	printf '\n======== %s\n\n' "$1"
	while read -r file; do cat "$file"; done <<<"$files"
}

echo "Hesper contains the following software and fonts."
cat "$(dirname "$0")/embedded-notices.txt"
# Distributions move Go's licence out of GOROOT; its modules carry the same text.
# Naming a package downloads its module, which naming the module would not.
section "The Go standard library" "$(go list -f '{{.Module.Dir}}' golang.org/x/sync/errgroup)"

modules() {
	GOOS=${target%/*} GOARCH=${target#*/} go list -deps -f '{{with .Module}}{{if not .Main}}{{.Path}}@{{.Version}} {{.Dir}}{{end}}{{end}}' "$@"
}
target=$1
{
	CGO_ENABLED=1 modules $PROGRAMS $PURE_PROGRAMS
	CGO_ENABLED=0 modules -tags "$WINDOW_TAGS" ./cmd/hesper-app
} | sort -u | while read -r name dir; do section "$name" "$dir"; done

(cd app/wall/page && npm ls --omit=dev --omit=peer --all --parseable --long) | tail -n +2 | sort |
	while IFS=: read -r dir name _; do section "$name (npm)" "$dir"; done

#!/bin/bash
# Usage: stage.sh OS/ARCH FOLDER. Makes FOLDER anew, as an archive unpacks.
set -euo pipefail
target=$1 out=$2 here=$(dirname "$0") icon=app/window/icons/app.png
rm -rf "$out"
mkdir -p "$out"
cp LICENSE "$here/install.sh" "$out/"
"$here/notices.sh" "$target" >"$out/THIRD-PARTY-NOTICES"

if [ "${target%/*}" = linux ]; then
	"$here/build.sh" "$target" "$out/bin"
	cp "$icon" "$out/hesper.png"
	exit
fi

be32() { printf '%b' "$(printf '\\x%02x' $(($1 >> 24)) $(($1 >> 16 & 255)) $(($1 >> 8 & 255)) $(($1 & 255)))"; }

contents=$out/Hesper.app/Contents
"$here/build.sh" "$target" "$contents/MacOS"
mkdir "$contents/Resources"
cp LICENSE "$out/THIRD-PARTY-NOTICES" "$contents/Resources/"
sed "s/@VERSION@/${VERSION%%[-+]*}/" "$here/Info.plist" >"$contents/Info.plist"
# An icon file with one entry: ic09 is a PNG of 512 by 512.
size=$(wc -c <"$icon")
{ printf icns && be32 $((size + 16)) && printf ic09 && be32 $((size + 8)) && cat "$icon"; } >"$contents/Resources/Hesper.icns"
"$here/sign.sh" "$out/Hesper.app"

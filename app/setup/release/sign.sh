#!/bin/bash
# Usage: sign.sh Hesper.app. Signs with SIGN_IDENTITY, or else ad hoc, and
# notarises with NOTARY_PROFILE, a profile of "notarytool store-credentials".
set -euo pipefail
app=$1
if [ "$(uname)" != Darwin ]; then
	[ -z "${SIGN_IDENTITY:-}${NOTARY_PROFILE:-}" ] && exit
	echo "error: signing and notarising need a Mac" >&2
	exit 1
fi

options=(--force --sign "${SIGN_IDENTITY:--}" --entitlements "$(dirname "$0")/entitlements.plist")
[ -z "${SIGN_IDENTITY:-}" ] || options+=(--options runtime --timestamp)
for program in "$app"/Contents/MacOS/*; do
	[ "${program##*/}" = hesper-app ] || codesign "${options[@]}" "$program"
done
codesign "${options[@]}" "$app"
codesign --verify --strict --deep "$app"

if [ -n "${NOTARY_PROFILE:-}" ]; then
	ditto -c -k --keepParent "$app" "$app.zip"
	xcrun notarytool submit "$app.zip" --keychain-profile "$NOTARY_PROFILE" --wait
	rm "$app.zip"
	xcrun stapler staple "$app" # fails unless Apple accepted it
fi

#!/bin/bash
# Usage: dist.sh OS/ARCH... Writes archives, their checksums and a cask to dist/.
set -euo pipefail
here=$(dirname "$0")
rm -f dist/hesper-*.tar.gz dist/hesper.rb dist/SHA256SUMS
for target in "$@"; do
	name=hesper-$VERSION-${target/\//-}
	echo "dist/$name.tar.gz"
	"$here/stage.sh" "$target" "dist/work/$name"
	COPYFILE_DISABLE=1 tar -C dist/work --owner=0 --group=0 --numeric-owner -czf "dist/$name.tar.gz" "$name"
	rm -r "dist/work/$name"
done
cd dist
shasum -a 256 hesper-*.tar.gz >SHA256SUMS

sums=$(sed -n -e 's/^\([^ ]*\) .*-darwin-arm64.tar.gz$/arm: "\1"/p' -e 's/^\([^ ]*\) .*-darwin-amd64.tar.gz$/intel: "\1"/p' SHA256SUMS | sort | paste -sd, -)
[ -z "$sums" ] || cat >hesper.rb <<END
cask "hesper" do
  arch arm: "arm64", intel: "amd64"

  version "$VERSION"
  sha256 ${sums/,/, }

  url "$RELEASE_URL/hesper-#{version}-darwin-#{arch}.tar.gz"
  name "Hesper"
  desc "One pool of machines for coding agents"
  homepage "${RELEASE_URL%/releases/*}"

  depends_on macos: ">= :ventura"

  app "hesper-#{version}-darwin-#{arch}/Hesper.app"
  binary "#{appdir}/Hesper.app/Contents/MacOS/hesperctl"
  binary "#{appdir}/Hesper.app/Contents/MacOS/hesperd"

  caveats "Run 'hesperctl setup' once, and 'hesperctl daemon restart' after an upgrade."
end
END

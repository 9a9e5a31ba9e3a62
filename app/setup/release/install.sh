#!/bin/sh
# Installs the Hesper beside this script under PREFIX (default ~/.local), or
# with --uninstall removes it. On a Mac, Hesper.app goes to APPDIR (default
# ~/Applications). Files are replaced by rename, so running agents go on.
set -eu
here=$(cd "$(dirname "$0")" && pwd)

absolute() {
	case $1 in
	/*) echo "$1" ;;
	\~ | \~/*) echo "$HOME${1#\~}" ;;
	*) echo "$PWD/$1" ;;
	esac
}

# The installed copy of this script knows its own prefix.
case $here in */share/hesper) : "${PREFIX:=${here%/share/hesper}}" ;; esac
prefix=$(absolute "${PREFIX:-$HOME/.local}")
share=$prefix/share/hesper
app=$(absolute "${APPDIR:-$HOME/Applications}")/Hesper.app

fail() {
	echo "error: $1" >&2
	exit 1
}

# put FROM TO MODE copies a file beside its place. commit then renames all of
# them, so that a full disk leaves the old version whole.
staged=
put() {
	mkdir -p "$(dirname "$2")"
	staged="$staged$2
"
	cp "$1" "$2.new"
	chmod "$3" "$2.new"
}
each_staged() { printf %s "$staged" | while read -r path; do "$1" "$path"; done; }
commit() { mv -f "$1.new" "$1"; }
discard() { rm -f "$1.new"; }

put_linux() {
	for program in "$here"/bin/*; do put "$program" "$prefix/bin/${program##*/}" 755; done
	put "$here/hesper.png" "$prefix/share/icons/hicolor/512x512/apps/hesper.png" 644
	quoted=$(printf %s "$prefix/bin/hesperctl" | sed -e 's/\\/\\\\\\\\/g' -e 's/["`$]/\\\\&/g' -e 's/%/%%/g')
	printf '%s\n' '[Desktop Entry]' Type=Application Name=Hesper 'Comment=The wall of your coding agents' \
		"Exec=\"$quoted\" open" Icon=hesper 'Categories=Development;' StartupWMClass=hesper >"$scratch/desktop"
	put "$scratch/desktop" "$prefix/share/applications/hesper.desktop" 644
}

put_mac() {
	mkdir -p "$(dirname "$app")" "$prefix/bin"
	rm -rf "$app.new" "$app.old"
	cp -R "$here/Hesper.app" "$app.new"
	[ ! -e "$app" ] || mv "$app" "$app.old"
	mv "$app.new" "$app"
	rm -rf "$app.old"
	echo "$app" >>"$scratch/files"
	for program in "$app"/Contents/MacOS/*; do
		ln -sf "$program" "$prefix/bin/"
		echo "$prefix/bin/${program##*/}" >>"$scratch/files"
	done
}

install() {
	programs=$here/bin
	[ -d "$programs" ] || programs=$here/Hesper.app/Contents/MacOS
	[ -d "$programs" ] || fail "there are no programs beside $0; run the one in an unpacked archive"
	version=$("$programs/hesperctl" version) || fail "these programs do not run on this $(uname -sm)"
	scratch=$(mktemp -d)
	trap 'each_staged discard; rm -rf "$scratch"' EXIT
	if [ -d "$here/bin" ]; then put_linux; else put_mac; fi
	put "$here/LICENSE" "$share/LICENSE" 644
	put "$here/THIRD-PARTY-NOTICES" "$share/THIRD-PARTY-NOTICES" 644
	put "$here/install.sh" "$share/install.sh" 755
	printf %s "$staged" >>"$scratch/files"
	put "$scratch/files" "$share/files" 644
	next="hesperctl setup"
	[ ! -e "$share/files" ] || next="hesperctl daemon restart"
	each_staged commit
	echo "Installed $version in $prefix/bin."
	case :$PATH: in *:"$prefix/bin":*) ;; *) echo "That folder is not on your PATH: add it." ;; esac
	echo "Next, run: $next"
}

uninstall() {
	[ -f "$share/files" ] || fail "Hesper is not installed in $prefix"
	while read -r path; do
		case $path in */Hesper.app) rm -rf "$path" ;; *) rm -f "$path" ;; esac
	done <"$share/files"
	rm "$share/files"
	rmdir "$share" 2>/dev/null || :
	echo "Removed Hesper from $prefix. Settings, state and worktrees stay."
}

case $* in
"") install ;;
--uninstall) uninstall ;;
*) fail "usage: [PREFIX=DIR] install.sh [--uninstall]" ;;
esac

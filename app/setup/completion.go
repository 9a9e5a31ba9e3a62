package setup

import (
	"cmp"
	"os"
	"path/filepath"

	"hesper/app/daemon"
)

// Completions are the scripts for each shell. All ask `hesperctl completion
// --for WORDS`, which prints a candidate a line, so they never go out of date.
var Completions = map[string]string{
	"bash": `_hesperctl() {
	local IFS=$'\n' word
	COMPREPLY=()
	while read -r word; do COMPREPLY+=("$(printf %q "$word")"); done \
		< <(hesperctl completion --for -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _hesperctl hesperctl
`,
	"zsh": `#compdef hesperctl
_hesperctl() {
	local -a found
	found=(${(f)"$(hesperctl completion --for -- "${(@)words[2,CURRENT]}" 2>/dev/null)"})
	compadd -a found || _files
}
if [ "$funcstack[1]" = _hesperctl ]; then _hesperctl "$@"; else compdef _hesperctl hesperctl; fi
`,
	"fish": `complete -c hesperctl -f -a '(set -l word (commandline -ct); hesperctl completion --for -- (commandline -opc)[2..] "$word" 2>/dev/null)'
complete -c hesperctl -F -n '__fish_seen_subcommand_from attach-file add'
`,
}

func (r *run) completions() {
	data := cmp.Or(os.Getenv("XDG_DATA_HOME"), filepath.Join(r.paths.Home, ".local/share"))
	r.file("bash completion", filepath.Join(data, "bash-completion/completions/hesperctl"), Completions["bash"])
	r.file("fish completion", filepath.Join(daemon.ConfigHome(r.paths), "fish/completions/hesperctl.fish"), Completions["fish"])
	r.file("zsh completion", filepath.Join(data, "zsh/site-functions/_hesperctl"), Completions["zsh"])
	if last := len(r.steps) - 1; last >= 0 && r.steps[last].Action == "created" && filepath.Base(os.Getenv("SHELL")) == "zsh" {
		r.steps[last].Note = "add its folder to fpath in ~/.zshrc, before compinit"
	}
}

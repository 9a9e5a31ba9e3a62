package evidence

import (
	"path"
	"regexp"
	"slices"
	"strings"

	"mvdan.cc/sh/v3/syntax"
)

// found is a check inside a command line.
type found struct {
	kind, command string
	// provenBy0 says that the line cannot succeed unless the check did, and
	// blamed that it cannot fail for any other likely reason.
	provenBy0, blamed bool
	// last says that nothing runs after it.
	last bool
}

var (
	wrapper = regexp.MustCompile(`^((env|time|nice|exec|npx|bunx|uvx|xvfb-run|timeout \S+|(uv|poetry|pipenv|pdm|hatch) run|(bundle|pnpm|npm|yarn) exec|python[\d.]* -m|\w+=\S*|--?[\w-]+) )*`)
	runner  = `(make|just|task|rake|mix|gradlew?|mvnw?|npm|pnpm|yarn|bun|deno|go|cargo|dotnet|swift|zig|bazel|flutter|dart|sbt|cabal|stack|composer)( (-C \S+|--(prefix|filter|workspace) \S+|[-+]\S+|run|clean))*`
	kinds   = []struct {
		name    string
		pattern *regexp.Regexp
	}{
		{"lint", regexp.MustCompile(`^(golangci-lint run|staticcheck|eslint|biome (check|ci|lint)|ruff check|flake8|pylint|mypy|pyright|rubocop|shellcheck|swiftlint|cargo check|` + runner + ` (vet|clippy|(lint|typecheck|type-check)([:-]\S+)?))( |$)`)},
		{"test", regexp.MustCompile(`^(pytest|unittest|tox|nox|jest|vitest|mocha|rspec|phpunit|ctest|bats|gotestsum|playwright test|node --test|xcodebuild .*test|(run[-_]?)?tests?\.sh|` + runner + ` (nextest|spec|verify|check|test([:-]\S+)?))( |$)`)},
		{"build", regexp.MustCompile(`^(tsc|ninja|xcodebuild|cmake --build|(vite|next|docker) build|make( -\S+)*$|make all|` + runner + ` (compile|package|assemble|build([:-]\S+)?))( |$)`)},
	}
	// inert options make a check do nothing.
	inert  = []string{"--help", "-h", "--version", "--dry-run", "--collect-only", "--no-run", "-list", "--list"}
	shells = []string{"sh", "bash", "zsh", "dash"}
	// quiet commands are taken not to fail, and to change no file.
	quiet = []string{"cd", "echo", "export", "set", "true", "source", "."}
)

// reader walks a command line, and knows what its exit status says of each part.
type reader struct {
	found             []found
	pipefail, errexit bool
	// fallible counts the commands whose failure would fail the line.
	fallible int
}

// checksIn finds the tests, builds and linters that a shell command line runs.
func checksIn(line string) []found {
	var r reader
	r.script(line, true, 0)
	for i := range r.found {
		r.found[i].blamed = r.found[i].provenBy0 && r.fallible == 1
	}
	return r.found
}

func (r *reader) script(text string, decisive bool, depth int) {
	if file, err := syntax.NewParser().Parse(strings.NewReader(text), ""); err == nil && depth < 4 {
		r.list(file.Stmts, decisive, depth)
	}
}

// list reads statements. decisive says that their failure fails the line.
func (r *reader) list(stmts []*syntax.Stmt, decisive bool, depth int) {
	for i, stmt := range stmts {
		chain, binary := stmt.Cmd.(*syntax.BinaryCmd)
		overlooked := binary && chain.Op == syntax.AndStmt // by set -e
		r.statement(stmt, decisive && (i == len(stmts)-1 || r.errexit && !overlooked), depth)
	}
}

func (r *reader) statement(stmt *syntax.Stmt, decisive bool, depth int) {
	decisive = decisive && !stmt.Negated && !stmt.Background
	switch cmd := stmt.Cmd.(type) {
	case *syntax.CallExpr:
		r.call(cmd, decisive, depth)
	case *syntax.BinaryCmd:
		piped := cmd.Op == syntax.Pipe || cmd.Op == syntax.PipeAll
		r.statement(cmd.X, decisive && (cmd.Op == syntax.AndStmt || piped && r.pipefail), depth)
		before := slices.Clone(r.found)
		fallible := r.fallible
		r.statement(cmd.Y, decisive && cmd.Op != syntax.OrStmt, depth)
		if piped && len(r.found) == len(before) && len(before) > 0 {
			r.found, r.fallible = before, fallible // a filter of its output is no further step
		}
	case *syntax.Subshell:
		r.list(cmd.Stmts, decisive, depth)
	case *syntax.Block:
		r.list(cmd.Stmts, decisive, depth)
	case *syntax.TimeClause:
		if cmd.Stmt != nil {
			r.statement(cmd.Stmt, decisive, depth)
		}
	case nil, *syntax.FuncDecl, *syntax.DeclClause:
	default:
		r.fallible++
		syntax.Walk(cmd, func(node syntax.Node) bool {
			if call, ok := node.(*syntax.CallExpr); ok {
				r.call(call, false, depth)
			}
			return true
		})
	}
}

func (r *reader) call(call *syntax.CallExpr, decisive bool, depth int) {
	if len(call.Args) == 0 {
		return
	}
	words := make([]string, len(call.Args))
	for i, arg := range call.Args {
		words[i] = unquoted(arg)
	}
	command := strings.Join(words, " ")
	program := path.Base(words[0])
	switch {
	case program == "set":
		r.pipefail = r.pipefail || strings.Contains(command, "o pipefail") && !strings.Contains(command, "+")
		r.errexit = len(words) > 1 && words[1][:min(1, len(words[1]))] == "-" && strings.Contains(words[1], "e") || r.errexit && !strings.Contains(command, "+")
		return
	case slices.Contains(quiet, program):
		return
	case slices.Contains(shells, program) && len(words) > 2 && strings.HasPrefix(words[1], "-") && strings.HasSuffix(words[1], "c"):
		pipefail, errexit := r.pipefail, r.errexit
		r.pipefail, r.errexit = false, false
		r.script(words[2], decisive, depth+1)
		r.pipefail, r.errexit = pipefail, errexit
		return
	case slices.Contains(shells, program) && len(words) > 1:
		words = words[1:]
	}
	if decisive {
		r.fallible++
	}
	kind := kindOf(words)
	if kind == "" {
		for i := range r.found {
			r.found[i].last = false
		}
		return
	}
	r.found = append(r.found, found{kind: kind, command: command, provenBy0: decisive, last: true})
}

func kindOf(words []string) string {
	if slices.ContainsFunc(words, func(w string) bool { return slices.Contains(inert, w) }) {
		return ""
	}
	text := path.Base(words[0]) + " " + strings.Join(words[1:], " ")
	program, args, _ := strings.Cut(wrapper.ReplaceAllString(text, ""), " ")
	text = strings.TrimSpace(path.Base(program) + " " + args)
	for _, kind := range kinds {
		if kind.pattern.MatchString(text) {
			return kind.name
		}
	}
	return ""
}

// unquoted is a word without its quotes. Expansions stay as they were written.
func unquoted(word *syntax.Word) string {
	var text strings.Builder
	var add func(parts []syntax.WordPart)
	add = func(parts []syntax.WordPart) {
		for _, part := range parts {
			switch part := part.(type) {
			case *syntax.Lit:
				text.WriteString(part.Value)
			case *syntax.SglQuoted:
				text.WriteString(part.Value)
			case *syntax.DblQuoted:
				add(part.Parts)
			default:
				_ = syntax.NewPrinter().Print(&text, part) // a Builder cannot fail
			}
		}
	}
	add(word.Parts)
	return text.String()
}

package driver

import (
	"crypto/rand"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
)

// MaxArgument is the most text put in one argument. Linux allows 128 KiB.
const MaxArgument = 120 << 10

// A run's files, below its folder.
const (
	ownFolder  = "driver"
	stateFile  = "state.json"
	taskFile   = "task"
	notePart   = "context.note"
	exactPart  = "context.message"
	contextAll = "context.*"
)

// A conversation's id ends up in paths, patterns and arguments.
var conversationID = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9_.:-]{0,127}$`)

// ValidConversation reports whether id is safe to use as a conversation's id.
func ValidConversation(id string) bool { return conversationID.MatchString(id) }

// Prepare makes the run's folder and returns the command to start there.
func Prepare(d Driver, l Launch) (Command, error) {
	if len(l.Argv) == 0 {
		return Command{}, api.Errorf(api.Usage, "the profile has no command")
	}
	if l.Conversation != "" && !ValidConversation(l.Conversation) {
		return Command{}, api.Errorf(api.Usage, "%q is not the id of a conversation", l.Conversation)
	}
	if err := api.CheckText(l.Task); err != nil {
		return Command{}, err
	}
	if strings.TrimSpace(l.Task) == "" {
		l.Task = ""
	}
	if err := os.MkdirAll(runFile(l.RunDir, ""), 0o700); err != nil {
		return Command{}, err
	}
	l.Argv, l.Env = slices.Clone(l.Argv), slices.Clone(l.Env)
	cmd, err := d.Command(l)
	if err != nil {
		return Command{}, err
	}
	m := newMachine(rand.Text(), cmd.Conversation)
	maps.Copy(m.Memo, cmd.Memo)
	m.TaskDue = l.Task != ""
	if l.Note != "" {
		_, err = l.WriteFile(notePart, []byte("Note from Hesper: "+l.Note+"\n"))
	}
	if err == nil && m.TaskDue && !cmd.HasTask {
		m.Owed = &owed{Key: taskFile}
		_, err = l.WriteFile(taskFile, []byte(l.Task))
	}
	if err != nil {
		return Command{}, err
	}
	return cmd, m.save(l.RunDir)
}

func runFile(runDir, name string) string { return filepath.Join(runDir, ownFolder, name) }

// WriteFile stores a private file that lasts as long as the run, and returns its path.
func (l Launch) WriteFile(name string, data []byte) (string, error) {
	path := runFile(l.RunDir, name)
	return path, os.WriteFile(path, data, 0o600)
}

// NotePath is the file that holds Note, if there is one, until the model has it.
func (l Launch) NotePath() string { return runFile(l.RunDir, notePart) }

// TaskFitsArgument reports whether the task can be given on the command line,
// where no terminal alters it.
func (l Launch) TaskFitsArgument() bool {
	return l.Task != "" && len(l.Task) <= MaxArgument && !strings.Contains(l.Task, "\x00")
}

// HookCommand is the shell command that reports a hook to the keeper. Whatever
// becomes of the keeper program, it neither fails nor prints an error.
func (l Launch) HookCommand(wait bool) string {
	argv := []string{l.Keeper, "hook"}
	if wait {
		argv = append(argv, "--wait")
	}
	return fmt.Sprintf("[ -x %s ] || exit 0; exec %s", Quote(l.Keeper), Quote(argv...))
}

// ContextHook is HookCommand for a submitted prompt. It first prints, once,
// the launch's note and the message's context, which the CLI gives the model.
// That takes a script, since a CLI may run hooks in zsh or fish.
func ContextHook(l Launch) (string, error) {
	path, err := l.WriteFile("prompt-hook", fmt.Appendf(nil, `for f in %s/%s; do [ -f "$f" ] && cat "$f" && rm -f "$f"; done; %s`,
		Quote(runFile(l.RunDir, "")), contextAll, l.HookCommand(false)))
	return "exec /bin/sh " + Quote(path), err
}

// Quote writes words for a POSIX shell.
func Quote(words ...string) string {
	quoted := make([]string, len(words))
	for i, word := range words {
		quoted[i] = "'" + strings.ReplaceAll(word, "'", `'\''`) + "'"
	}
	return strings.Join(quoted, " ")
}

// CutFlag removes every use of a flag, under any of its names, from argv, and
// returns the last value given.
func CutFlag(argv []string, names ...string) (rest []string, value string) {
	for i := 0; i < len(argv); i++ {
		name, joined, isJoined := strings.Cut(argv[i], "=")
		switch {
		case i == 0 || !slices.Contains(names, name):
			rest = append(rest, argv[i])
		case isJoined:
			value = joined
		case i+1 < len(argv) && !strings.HasPrefix(argv[i+1], "-"):
			i++
			value = argv[i]
		}
	}
	return rest, value
}

// HasFlag reports whether argv uses a flag under any of its names.
func HasFlag(argv []string, names ...string) bool {
	rest, _ := CutFlag(argv, names...)
	return len(rest) != len(argv)
}

// Environment is all that a server gets beyond what its CLI passes on.
func (s MCPServer) Environment(at Place) map[string]string {
	env := map[string]string{}
	for _, entry := range at.Env {
		if name, value, _ := strings.Cut(entry, "="); strings.HasPrefix(name, "HESPER_") {
			env[name] = value
		}
	}
	maps.Copy(env, s.Env)
	return env
}

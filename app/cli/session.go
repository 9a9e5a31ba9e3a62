package cli

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/app/daemon"
	"hesper/node/api"
)

// session is one run of a command. It is an api.Invoker, which connects to the
// daemon at its first call.
type session struct {
	*cli.Context
	// ctx shows the progress of calls on a terminal.
	ctx    context.Context
	paths  api.Paths
	daemon *daemon.Conn
	out    output
}

// anyMore, as the most arguments of an action, sets no limit.
const anyMore = -1

// action makes a command's Action from run, for least to most arguments.
func action(least, most int, run func(*session) error) cli.ActionFunc {
	return func(c *cli.Context) error {
		switch n := c.NArg(); {
		case n < least:
			return misuse(c, "%s needs %s", c.Command.Name, c.Command.ArgsUsage)
		case n > most && most != anyMore:
			return misuse(c, "%s does not expect %q (quote text that has spaces)", c.Command.Name, c.Args().Get(most))
		}
		paths, err := api.FindPaths()
		if err != nil {
			return err
		}
		s := &session{Context: c, paths: paths, daemon: daemon.Connect(paths), out: newOutput(os.Stdout)}
		defer s.daemon.Close()
		bar := newProgress(c.Bool("json"))
		s.ctx, s.out.before = api.WithProgress(c.Context, bar.show), bar.clear
		defer bar.clear()
		return run(s)
	}
}

// Invoke implements api.Invoker.
func (s *session) Invoke(ctx context.Context, req api.Request, emit api.Emit) (json.RawMessage, error) {
	return s.daemon.Invoke(ctx, req, emit)
}

// arg returns the i'th argument, or "".
func (s *session) arg(i int) string { return s.Args().Get(i) }

// target is the agent that the first argument names.
func (s *session) target() api.Target { return api.Target{Agent: s.arg(0)} }

// text returns the i'th argument, or standard input if that is "-".
func (s *session) text(i int) (string, error) {
	text := s.arg(i)
	if text == "-" {
		data, err := io.ReadAll(io.LimitReader(os.Stdin, api.MaxText+2))
		if err != nil {
			return "", err
		}
		text = strings.TrimSuffix(string(data), "\n")
	}
	return text, api.CheckText(text)
}

// optional returns a text flag, or nil if it was not given.
func (s *session) optional(flag string) *string {
	if !s.IsSet(flag) {
		return nil
	}
	return new(s.String(flag))
}

// projectRef turns what was typed for a project into a name or an absolute
// folder. A bare word is a name, unless it is a folder here.
func projectRef(typed string) (string, error) {
	if typed != "" && !strings.ContainsRune(typed, '/') {
		if info, err := os.Stat(typed); err != nil || !info.IsDir() {
			return typed, nil
		}
	}
	if strings.HasPrefix(typed, "~/") { // the home of whichever machine it is for
		return typed, nil
	}
	return filepath.Abs(typed)
}

// call runs op and prints its result: as JSON, or through show.
func call[P, R any](s *session, op api.Op[P, R], params P, show func(R)) error {
	if s.Bool("json") {
		return printLine(op.CallRaw(s.ctx, s, params))
	}
	result, err := op.Call(s.ctx, s, params)
	if err == nil {
		show(result)
	}
	return err
}

// print writes v as one line of JSON, or else calls show.
func (s *session) print(v any, show func()) error {
	if !s.Bool("json") {
		show()
		return nil
	}
	return printLine(api.Marshal(v))
}

func printLine(line json.RawMessage, err error) error {
	if err == nil {
		_, err = os.Stdout.Write(append(line, '\n'))
	}
	return err
}

package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"hesper/node/api"
)

// remotePath adds the usual places to the short PATH of an ssh command.
const remotePath = "$PATH:$HOME/.local/bin:$HOME/bin:/usr/local/bin:/opt/homebrew/bin"

// overSSH has the other machine open, and calls it where ssh did. If its port
// is closed to us, the two change parts, which also brings in this pool's relay.
func (d *pairDialogue) overSSH(host string, params api.Pair) error {
	if host == "" || strings.HasPrefix(host, "-") {
		return misuse(d.Context, "%q is not a host for ssh", host)
	}
	err := d.withRemote(host, params, func(ctx context.Context) error {
		if err := d.remote.start(ctx, ""); err != nil {
			return err
		}
		opened, err := d.remote.await(func(step api.PairStep) bool { return step.Invite != "" })
		if err != nil {
			return err
		}
		calling := params
		calling.With, calling.Via = opened.Invite, sshHostName(ctx, host)
		return d.run(ctx, calling)
	})
	if api.CodeOf(err) != api.Unavailable || !d.remote.reached || d.lines != nil {
		return err
	}
	return d.withRemote(host, params, func(ctx context.Context) error { return d.run(ctx, params) })
}

func (d *pairDialogue) withRemote(host string, params api.Pair, run func(context.Context) error) error {
	ctx, cancel := context.WithCancel(d.ctx)
	defer cancel()
	d.remote = &remotePairing{host: host, params: params}
	defer d.remote.finish()
	return run(ctx)
}

var sshHostNameLine = regexp.MustCompile(`(?m)^hostname (\S+)`)

// sshHostName is the address behind an alias in the person's ssh configuration.
func sshHostName(ctx context.Context, host string) string {
	config, _ := exec.CommandContext(ctx, "ssh", "-G", "--", host).Output()
	if match := sshHostNameLine.FindSubmatch(config); match != nil {
		return string(match[1])
	}
	return ""
}

// remotePairing is `hesperctl pair --json` on another machine. ssh has proved
// which machine that is, so the two codes can be compared without a person.
type remotePairing struct {
	host   string
	params api.Pair

	cmd     *exec.Cmd
	input   io.WriteCloser
	lines   <-chan string
	errors  strings.Builder
	reached bool
	code    string
}

func (r *remotePairing) start(ctx context.Context, invite string) error {
	// Only constants and our own invite, one plain word, reach the remote shell.
	command := "hesperctl pair --json --until-eof " + invite
	for flag, set := range map[string]bool{" --only-here": r.params.OnlyHere, " --no-control": r.params.NoControl, " --no-history": r.params.NoHistory} {
		if set {
			command += flag
		}
	}
	cmd := exec.CommandContext(ctx, "ssh", "-T", "--", r.host, `sh -c 'PATH="`+remotePath+`" exec `+command+`'`)
	cmd.Stderr, cmd.WaitDelay = &r.errors, time.Second
	output, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if r.input, err = cmd.StdinPipe(); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return api.Errorf(api.NotFound, "run ssh: %w", err)
	}
	r.cmd, r.lines = cmd, readLines(output)
	return nil
}

// await skips to a step, past anything that a login script prints.
func (r *remotePairing) await(wanted func(api.PairStep) bool) (api.PairStep, error) {
	for line := range r.lines {
		var step api.PairStep
		if json.Unmarshal([]byte(line), &step) == nil && wanted(step) {
			r.reached = true
			return step, nil
		}
	}
	err := r.cmd.Wait()
	for line := range strings.Lines(r.errors.String()) {
		var report struct{ Error *api.Error }
		if json.Unmarshal([]byte(line), &report) == nil && report.Error != nil {
			return api.PairStep{}, api.Errorf(report.Error.Code, "on %s: %s", r.host, report.Error.Message).WithHint("%s", report.Error.Hint)
		}
	}
	return api.PairStep{}, api.Errorf(api.Unavailable, "ssh %s: %s", r.host, cmp.Or(api.Line(r.errors.String(), 400), fmt.Sprint(err))).
		WithHint("check that `ssh %s hesperctl version` works", r.host)
}

// follow does the remote side's part of one of our steps.
func (r *remotePairing) follow(ctx context.Context, step api.PairStep) (err error) {
	if step.Invite != "" {
		err = r.start(ctx, step.Invite)
	}
	if err == nil && r.code == "" && (step.Invite != "" || step.PairQuestion != nil) {
		var theirs api.PairStep
		if theirs, err = r.await(func(step api.PairStep) bool { return step.PairQuestion != nil }); err == nil {
			r.code = theirs.Code
		}
	}
	if err == nil && step.PairQuestion != nil && step.Code != r.code {
		return api.Errorf(api.Forbidden, "%s shows another code: a third machine is in this pairing", r.host).WithHint("nothing was changed")
	}
	return err
}

func (r *remotePairing) answer(yes bool) {
	_, _ = io.WriteString(r.input, map[bool]string{true: "y\n", false: "n\n"}[yes])
}

// finish ends the remote command, which closes its window.
func (r *remotePairing) finish() {
	if r.cmd == nil {
		return
	}
	_ = r.input.Close()
	defer time.AfterFunc(5*time.Second, func() { _ = r.cmd.Process.Kill() }).Stop()
	_, _ = r.await(func(api.PairStep) bool { return false })
}

package cli

import (
	"bufio"
	"context"
	"io"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"hesper/app/daemon"
	"hesper/node/api"
)

func pairCommand() *cli.Command {
	return &cli.Command{
		Name: "pair", Usage: "add a machine to the pool by comparing codes", ArgsUsage: "[NAME|INVITE]", Action: action(0, 1, pair),
		Description: "Without an argument, opens this machine for pairing and prints an invite.\n" +
			"On the other machine, give this one's name, or the invite if they share no local network.",
		Flags: []cli.Flag{
			// For --ssh, whose remote command gets no signal when ssh ends.
			&cli.BoolFlag{Name: "until-eof", Hidden: true},
			&cli.StringFlag{Name: "ssh", Usage: "run the other side on `HOST` through ssh"},
			&cli.BoolFlag{Name: "only-here", Usage: "share control of this machine only, not of those it controls"},
			&cli.BoolFlag{Name: "no-control", Usage: "neither side gets control of the other"},
			&cli.BoolFlag{Name: "no-history", Usage: "copy no history between the two sides"},
			&cli.BoolFlag{Name: "new-key", Usage: "first leave the pool and take a new identity, as a revoked or cloned machine must"},
		},
	}
}

func pair(s *session) error {
	if s.IsSet("ssh") && s.NArg() > 0 {
		return misuse(s.Context, "give either --ssh or a name or invite")
	}
	if s.Bool("new-key") {
		if _, err := api.MachinesNewKey.Call(s.ctx, s, api.None{}); err != nil {
			return err
		}
		s.daemon.Close()
		if err := daemon.Stop(s.ctx, s.paths); err != nil {
			return err
		}
		s.daemon = daemon.Connect(s.paths)
	}
	params := api.Pair{With: s.arg(0), OnlyHere: s.Bool("only-here"), NoControl: s.Bool("no-control"), NoHistory: s.Bool("no-history")}
	dialogue := &pairDialogue{session: s}
	if s.IsSet("ssh") {
		return dialogue.overSSH(s.String("ssh"), params)
	}
	dialogue.lines = readLines(os.Stdin)
	return dialogue.run(s.ctx, params)
}

// pairDialogue shows the steps of a pairing and passes on the person's answer.
type pairDialogue struct {
	*session
	lines <-chan string
	// remote is the other side, if ssh runs it.
	remote *remotePairing
}

func (d *pairDialogue) run(ctx context.Context, params api.Pair) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	steps, ended := make(chan api.PairStep), make(chan error, 1)
	go func() {
		ended <- api.PairRun.Follow(ctx, d, params, func(step api.PairStep) error {
			select {
			case steps <- step:
				return nil
			case <-ctx.Done():
				return ctx.Err()
			}
		})
	}()
	var question *api.PairQuestion
	for {
		// A person's line counts only for the code on the screen. A script may
		// write its answer ahead.
		lines := d.lines
		if question == nil && !term.IsTerminal(int(os.Stdin.Fd())) && !d.Bool("until-eof") {
			lines = nil
		}
		select {
		case err := <-ended:
			return err
		case step := <-steps:
			question = step.PairQuestion
			if err := d.step(ctx, step); err != nil {
				return err
			}
		case line, open := <-lines:
			if !open && question == nil {
				return api.Errorf(api.Cancelled, "pairing was cancelled")
			}
			if question != nil {
				d.answer(ctx, question, isYes(line))
				question = nil
			}
		}
	}
}

func (d *pairDialogue) step(ctx context.Context, step api.PairStep) error {
	if d.remote != nil {
		if err := d.remote.follow(ctx, step); err != nil || step.Invite != "" || step.Nearby != "" {
			return err
		}
		if d.lines == nil { // not before now, or it would read ssh's password
			d.lines = readLines(os.Stdin)
		}
	}
	if step.Nearby != "" && d.Bool("json") {
		return nil // scripts count on invite, code, paired
	}
	return d.print(step, func() { d.show(step) })
}

func (d *pairDialogue) answer(ctx context.Context, question *api.PairQuestion, yes bool) {
	// If the attempt is over, the feed says why.
	_, _ = api.PairConfirm.Call(ctx, d, api.PairAnswer{Attempt: question.Attempt, Yes: yes})
	if d.remote != nil {
		d.remote.answer(yes)
	} else if yes && !d.Bool("json") {
		d.out.styled(cell{"Waiting for " + question.Machine + "…", dim})
	}
}

func (d *pairDialogue) show(step api.PairStep) {
	switch {
	case step.Invite != "":
		status, _ := api.NodeStatus.Call(d.ctx, d, api.None{})
		d.out.line("This machine is open for pairing for five minutes. On the other machine, run\n")
		d.out.styled(cell{"  hesperctl pair " + status.Machine, bold})
		d.out.line("\nor, if it is not on this network,\n")
		d.out.line("  hesperctl pair %s\n", step.Invite)
	case step.Nearby != "":
		d.out.line("%s is open for pairing too. Press Ctrl-C on one of the two, and give it the other's name.", step.Nearby)
	case step.PairQuestion != nil:
		d.ask(step.PairQuestion)
	case step.Failed != "":
		d.out.styled(cell{"\nAn attempt failed: ", yellow}, cell{step.Failed, plain})
	case step.Paired != "":
		d.out.styled(cell{"Paired with " + step.Paired + ".", green})
		if step.Note != "" {
			d.out.styled(cell{"note: ", yellow}, cell{step.Note, plain})
		}
	}
}

func (d *pairDialogue) ask(q *api.PairQuestion) {
	list := func(names []string) string { return strings.Join(names, ", ") }
	d.out.styled(cell{"Pairing with " + q.Machine + ". The code is ", plain}, cell{q.Code, bold})
	if len(q.Joining) > 1 && len(q.Joined) > 1 {
		d.out.styled(cell{"  This joins two pools into one.", yellow})
	}
	if len(q.Joining) > 0 {
		d.out.line("  Members:  %s and %s will see each other's agents, states and titles.", list(q.Joined), list(q.Joining))
	}
	if len(q.Ours) > 0 {
		d.out.line("  Control:  %s will control %s, and the other way round:", list(q.Theirs), list(q.Ours))
		d.out.line("            see screens, start agents, type, and approve commands.")
	} else {
		d.out.line("  Control:  none, in either direction.")
	}
	d.out.line("  History:  %s between the two sides.", map[bool]string{true: "copied", false: "not copied"}[q.History])
	if d.remote != nil {
		d.out.write("The other side showed the same code through ssh. Pair? [y/N] ")
	} else {
		d.out.write(api.Plain("Does " + q.Machine + " show the same code? [y/N] "))
	}
}

// readLines yields r's lines, and is closed at its end.
func readLines(r io.Reader) <-chan string {
	lines := make(chan string)
	go func() {
		defer close(lines)
		for scanner := bufio.NewScanner(r); scanner.Scan(); {
			lines <- scanner.Text()
		}
	}()
	return lines
}

func isYes(line string) bool {
	word := strings.ToLower(strings.TrimSpace(line))
	return word == "y" || word == "yes"
}

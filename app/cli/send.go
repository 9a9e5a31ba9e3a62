package cli

import (
	"path/filepath"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func sendCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "send", Usage: "send an agent a prompt, or press keys", ArgsUsage: "ID [TEXT|-]", Action: action(1, 2, sendText), Flags: []cli.Flag{
			&cli.StringSliceFlag{Name: "key", Usage: "press the key `NAME` after any text, such as enter, esc, up or ctrl-c"},
			&cli.BoolFlag{Name: "no-submit", Usage: "leave the text in the prompt"},
			&cli.BoolFlag{Name: "after-turn", Usage: "wait for the current turn to end instead of steering it"},
			&cli.BoolFlag{Name: "wait", Usage: "return only once it is delivered"}}},
		{Name: "sends", Usage: "list an agent's waiting messages, or cancel one", ArgsUsage: "ID", Action: action(1, 1, listSends),
			Flags: []cli.Flag{&cli.StringFlag{Name: "cancel", Usage: "cancel the message `MID`, or all"}}},
		{Name: "attach-file", Usage: "copy files to an agent's machine and paste their paths", ArgsUsage: "ID PATH...", Action: action(2, anyMore, attachFiles)},
	}
}

func sendText(s *session) error {
	if s.NArg() == 1 && !s.IsSet("key") {
		return misuse(s.Context, "send needs TEXT, - for standard input, or --key")
	}
	text, err := s.text(1)
	if err != nil {
		return err
	}
	return call(s, api.AgentsSend, api.SendText{Target: s.target(), Text: text, Keys: s.StringSlice("key"),
		NoSubmit: s.Bool("no-submit"), AfterTurn: s.Bool("after-turn"), Wait: s.Bool("wait")}, s.showSend)
}

func (s *session) showSend(send api.Send) {
	if send.State == api.SendDelivered {
		s.out.styled(cell{"delivered", green}, cell{" to " + string(send.Agent), plain})
		return
	}
	reason := ""
	if send.Reason != "" {
		reason = ": " + send.Reason
	}
	s.out.styled(cell{"queued", yellow}, cell{" for " + string(send.Agent) + " as " + send.ID + reason, plain})
}

var sendStyles = map[api.SendState]style{api.SendQueued: yellow, api.SendDelivered: green, api.SendFailed: red, api.SendCancelled: dim}

func listSends(s *session) error {
	show := func(sends []api.Send) {
		if len(sends) == 0 {
			s.out.line("No messages.")
			return
		}
		var rows [][]cell
		for _, send := range sends {
			rows = append(rows, []cell{{send.ID, bold}, {string(send.State), sendStyles[send.State]}, {ago(send.Created), dim}, {send.Reason, plain}, {send.Text, plain}})
		}
		s.out.table([]string{"ID", "STATE", "AGE", "REASON", "TEXT"}, rows)
	}
	if s.IsSet("cancel") {
		return call(s, api.AgentsCancelSend, api.CancelSend{Target: s.target(), Send: s.String("cancel")}, show)
	}
	return call(s, api.AgentsSends, s.target(), show)
}

func attachFiles(s *session) error {
	p := api.AttachFiles{Target: s.target()}
	for _, path := range s.Args().Tail() {
		abs, err := filepath.Abs(path)
		if err != nil {
			return err
		}
		p.Paths = append(p.Paths, abs)
	}
	return call(s, api.AgentsAttach, p, func(attached []api.Attachment) {
		for _, one := range attached {
			s.out.line("%s", one.Path)
			if one.Send.State != api.SendDelivered {
				s.showSend(one.Send)
			}
		}
	})
}

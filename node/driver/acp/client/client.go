// Package client is hesper-acp: a small terminal for an agent that speaks the
// Agent Client Protocol. The agent logs in by its own means; no credential
// passes through here.
package client

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	sdk "github.com/coder/acp-go-sdk"

	"hesper/node/api"
	"hesper/node/driver/acp"
	"hesper/node/event"
)

type client struct {
	acp.Setup
	conn    *sdk.Connection
	session sdk.SessionId
	view    *view
	console *console
	prompts event.Queue[string]
	// asking admits one permission request at a time.
	asking sync.Mutex

	mu        sync.Mutex // guards the rest
	turn      context.Context
	interrupt context.CancelFunc
}

// Run runs the agent that the file at setupPath describes, until it ends or the
// person leaves.
func Run(ctx context.Context, setupPath string) error {
	c := &client{turn: ctx, interrupt: func() {}}
	data, err := os.ReadFile(setupPath)
	if err == nil {
		err = json.Unmarshal(data, &c.Setup)
	}
	if err != nil {
		return err
	}
	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	if c.console, err = openConsole(c.cancel); err != nil {
		return err
	}
	defer c.console.close()
	c.view = newView(c.console)
	if err := c.startAgent(ctx, end); err != nil {
		return err
	}
	if err := c.openSession(ctx); err != nil {
		return err
	}
	go c.readMailbox(ctx)
	go func() { end(c.console.readPrompts(func(text string) { c.prompts.Push(text) })) }()
	for {
		prompts, err := c.prompts.Take(ctx)
		if errors.Is(err, errLeft) {
			return nil
		} else if err != nil {
			return err
		}
		for _, prompt := range prompts {
			c.report(c.converse(ctx, prompt))
		}
	}
}

func (c *client) startAgent(ctx context.Context, ended func(error)) error {
	var said api.Tail
	cmd := exec.CommandContext(ctx, c.Argv[0], c.Argv[1:]...)
	cmd.Stderr = &said
	in, err := cmd.StdinPipe()
	if err != nil {
		return err
	}
	out, err := cmd.StdoutPipe()
	if err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	c.conn = sdk.NewConnection(c.handle, in, out)
	c.conn.SetLogger(slog.New(slog.DiscardHandler))
	go func() {
		<-c.conn.Done()
		_ = in.Close()
		_ = cmd.Wait()
		ended(fmt.Errorf("%s ended (%s)\n%s", c.Argv[0], cmd.ProcessState, said))
	}()
	return nil
}

func (c *client) openSession(ctx context.Context) (err error) {
	defer func() { err = c.explain(ctx, err) }()
	hello, err := sdk.SendRequest[sdk.InitializeResponse](c.conn, ctx, sdk.AgentMethodInitialize, sdk.InitializeRequest{
		ProtocolVersion: sdk.ProtocolVersionNumber, ClientInfo: &sdk.Implementation{Name: "hesper", Version: api.Version},
	})
	if err != nil {
		return err
	}
	if hello.ProtocolVersion != sdk.ProtocolVersionNumber {
		return fmt.Errorf("the agent speaks version %d of the Agent Client Protocol, and Hesper version %d", hello.ProtocolVersion, sdk.ProtocolVersionNumber)
	}
	dir, err := os.Getwd()
	if err != nil {
		return err
	}
	servers := []sdk.McpServer{}
	for _, server := range c.MCP {
		stdio := &sdk.McpServerStdio{Name: server.Name, Command: server.Argv[0], Args: server.Argv[1:], Env: []sdk.EnvVariable{}}
		for name, value := range server.Env {
			stdio.Env = append(stdio.Env, sdk.EnvVariable{Name: name, Value: value})
		}
		servers = append(servers, sdk.McpServer{Stdio: stdio})
	}
	if c.Conversation == "" {
		made, err := sdk.SendRequest[struct{ SessionID sdk.SessionId }](c.conn, ctx, sdk.AgentMethodSessionNew, sdk.NewSessionRequest{Cwd: dir, McpServers: servers})
		c.session = made.SessionID
		return err
	}
	method := sdk.AgentMethodSessionLoad // it replays the conversation
	switch can := hello.AgentCapabilities; {
	case can.LoadSession:
	case can.SessionCapabilities.Resume != nil:
		method = sdk.AgentMethodSessionResume
	default:
		return errors.New("the agent offers no way to resume a conversation")
	}
	c.session = sdk.SessionId(c.Conversation)
	defer c.view.finish()
	if _, err = sdk.SendRequest[json.RawMessage](c.conn, ctx, method, sdk.LoadSessionRequest{Cwd: dir, McpServers: servers, SessionId: c.session}); err != nil {
		return fmt.Errorf("resume the conversation %s: %w", c.session, err)
	}
	return nil
}

// explain puts the protocol's errors into words.
func (c *client) explain(ctx context.Context, err error) error {
	var refusal *sdk.RequestError
	if !errors.As(err, &refusal) {
		return err
	}
	if strings.Contains(refusal.Error(), syscall.EPIPE.Error()) {
		// A write can fail before the agent's output is seen to end.
		select {
		case <-c.conn.Done():
		case <-time.After(5 * time.Second):
		}
	}
	select {
	case <-c.conn.Done():
		<-ctx.Done() // with the agent's last words
		return context.Cause(ctx)
	default:
	}
	if refusal.Code == sdk.NewAuthRequired(nil).Code {
		return errors.New("the agent is not logged in: log in with its own CLI on this machine, then resume it")
	}
	return errors.New(strings.Replace(err.Error(), refusal.Error(), strings.TrimSpace(refusal.Message+" "+string(refusal.Data)), 1))
}

// converse runs one turn, and returns how it ended.
func (c *client) converse(ctx context.Context, text string) acp.Event {
	turn, interrupt := context.WithCancel(ctx)
	defer interrupt()
	c.mu.Lock()
	c.turn, c.interrupt = turn, interrupt
	c.mu.Unlock()
	defer context.AfterFunc(turn, func() {
		_ = c.conn.SendNotification(ctx, sdk.AgentMethodSessionCancel, sdk.CancelNotification{SessionId: c.session})
	})()
	c.report(acp.Event{Type: "prompt", Conversation: string(c.session), Text: text})
	c.view.prompt(text)
	blocks := []sdk.ContentBlock{sdk.TextBlock(text)}
	if c.Preamble != "" {
		blocks, c.Preamble = append(blocks, sdk.TextBlock("\n\nNote from Hesper: "+c.Preamble)), ""
	}
	outcome, err := sdk.SendRequest[sdk.PromptResponse](c.conn, ctx, sdk.AgentMethodSessionPrompt, sdk.PromptRequest{SessionId: c.session, Prompt: blocks})
	reply := c.view.finish()
	switch {
	case turn.Err() != nil || outcome.StopReason == sdk.StopReasonCancelled:
		c.console.print(faint, "Interrupted.")
		return acp.Event{Type: "halt"}
	case err == nil && outcome.StopReason == sdk.StopReasonEndTurn:
		return acp.Event{Type: "done", Text: reply}
	case err == nil:
		err = fmt.Errorf("the turn was cut short: %s", outcome.StopReason)
	}
	problem := c.explain(ctx, err).Error()
	c.console.print(red, problem)
	return acp.Event{Type: "error", Text: problem}
}

func (c *client) cancel() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.interrupt()
}

// handle serves the agent's calls. It is offered neither files nor terminals.
func (c *client) handle(ctx context.Context, method string, params json.RawMessage) (any, *sdk.RequestError) {
	switch method {
	case sdk.ClientMethodSessionUpdate:
		var n sdk.SessionNotification
		if json.Unmarshal(params, &n) == nil { // newer agents have further kinds
			c.view.update(n.Update)
		}
		return nil, nil
	case sdk.ClientMethodSessionRequestPermission:
		var r permission
		if err := json.Unmarshal(params, &r); err != nil {
			return nil, sdk.NewInvalidParams(err.Error())
		}
		return sdk.RequestPermissionResponse{Outcome: c.ask(ctx, r)}, nil
	}
	return nil, sdk.NewMethodNotFound(method)
}

func (c *client) hook(ctx context.Context, e acp.Event, flags ...string) []byte {
	payload, _ := json.Marshal(e)
	cmd := exec.CommandContext(ctx, c.Keeper, append([]string{"hook"}, flags...)...)
	cmd.Stdin = bytes.NewReader(payload)
	reply, _ := cmd.Output() // a hook that was cancelled has no reply
	return reply
}

func (c *client) report(e acp.Event) { c.hook(context.Background(), e) }

func (c *client) readMailbox(ctx context.Context) {
	for {
		var command acp.Command
		if json.Unmarshal(c.hook(ctx, acp.Event{Type: "mailbox"}, "--wait"), &command) != nil {
			return
		}
		if command.Prompt == "" {
			c.cancel()
		} else {
			c.prompts.Push(command.Prompt)
		}
	}
}

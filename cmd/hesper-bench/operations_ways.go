package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"

	"github.com/coder/websocket"
	"github.com/tidwall/gjson"

	"hesper/node/api"
	"hesper/node/nodetest"
)

// way is an interface to the operations.
type way struct {
	name   string
	offers func(step) bool
	// call returns the result as JSON, at least if the step keeps some of it.
	call func(st step, words []string, params string) (string, error)
	// socket takes the steps that the interface does not offer.
	socket *api.Client
}

func (b *bench) ways(home, other *nodetest.Machine) []way {
	near, far := b.localAPI(home), b.localAPI(other)
	bridge := b.startMCP(home)
	b.Cleanup(func() { _ = bridge.in.Close() })
	persons := func(offers func(step) bool) func(step) bool {
		return func(st step) bool { return !st.untimed && st.member == "" && offers(st) }
	}
	return []way{
		{"CLI", persons(func(st step) bool { return st.command != "" }), throughCLI(home), near},
		{"MCP", persons(func(st step) bool { return st.op().Tool }), bridge.callTool, near},
		{"wall", persons(func(step) bool { return true }), through(b.wallAPI(home, near)), near},
		{"another machine", persons(func(st step) bool { return !st.local }), through(far), far},
	}
}

var errFirstItem = errors.New("the feed has begun")

func through(client *api.Client) func(step, []string, string) (string, error) {
	return func(st step, _ []string, params string) (string, error) {
		result, err := client.Invoke(context.Background(), api.Request{Op: st.op().Name, Params: json.RawMessage(params)}, func(json.RawMessage) error {
			if st.op().Feed {
				return errFirstItem
			}
			return nil
		})
		if errors.Is(err, errFirstItem) {
			err = nil
		}
		return string(result), err
	}
}

func throughCLI(m *nodetest.Machine) func(step, []string, string) (string, error) {
	return func(st step, words []string, _ string) (string, error) {
		if st.keeps != "" {
			words = append(words, "--json")
		}
		var out, complaint strings.Builder
		cmd := m.Command("hesperctl", words...)
		cmd.Stderr = &complaint
		pipe, err := cmd.StdoutPipe()
		if err = errors.Join(err, cmd.Start()); err != nil {
			return "", err
		}
		if st.op().Feed {
			_, err = io.CopyN(&out, pipe, 1)
			_, _ = cmd.Process.Kill(), cmd.Wait()
		} else {
			_, err = io.Copy(&out, pipe)
			err = errors.Join(err, cmd.Wait())
		}
		if err != nil {
			err = fmt.Errorf("%w: %s%s", err, &out, &complaint)
		}
		return out.String(), err
	}
}

func (c *mcpClient) callTool(st step, _ []string, params string) (string, error) {
	answer := c.request("tools/call", fmt.Sprintf(`{"name":"hesper_%s","arguments":%s}`, strings.ReplaceAll(st.op().Name, ".", "_"), params))
	return gjson.Get(answer, "result.content.0.text").Str, nil
}

// wallAPI connects as the wall's page does.
func (b *bench) wallAPI(m *nodetest.Machine, socket *api.Client) *api.Client {
	ctx := context.Background()
	address, err := api.WallOpen.Call(ctx, socket, api.OpenWall{})
	b.check(err)
	origin, fragment, _ := strings.Cut(address.URL, "/#")
	values, err := url.ParseQuery(fragment)
	b.check(err)
	browser := &http.Client{Transport: &http.Transport{DialContext: func(_ context.Context, network, to string) (net.Conn, error) { return m.Dial(network, to) }}}
	redeem, err := http.NewRequest(http.MethodPost, origin+"/ticket", strings.NewReader(values.Get("ticket")))
	b.check(err)
	redeem.Header.Set("Origin", origin)
	answer, err := browser.Do(redeem)
	b.check(err)
	defer answer.Body.Close()
	token, err := io.ReadAll(answer.Body)
	b.check(err)
	conn, _, err := websocket.Dial(ctx, origin+"/private/rpc", &websocket.DialOptions{ //nolint:bodyclose // the connection owns it
		HTTPClient: browser, HTTPHeader: redeem.Header, Subprotocols: []string{"hesper", "token." + string(token)},
	})
	b.check(err)
	b.Cleanup(func() { _ = conn.CloseNow() })
	return api.NewClient(websocket.NetConn(ctx, conn, websocket.MessageText))
}

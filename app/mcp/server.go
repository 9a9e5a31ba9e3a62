// Package mcp serves the declared operations over the Model Context Protocol.
//
// The server lives in the daemon, and `hesperctl mcp` passes messages to it. That
// keeps the protocol's libraries out of every hesperctl start, and gives a
// long-running agent the tools of the daemon that is running now.
package mcp

import (
	"context"
	"encoding/json"
	"slices"
	"sync"

	"github.com/mark3labs/mcp-go/mcp"
	"github.com/mark3labs/mcp-go/server"

	"hesper/node/api"
)

const instructions = `Hesper runs coding agents on this person's machines. You are "self". ` +
	`Agents that you start are your children, and you can steer only those. They see nothing of your conversation, ` +
	`so give each a complete task; their reports reach you as messages once your turn has ended. ` +
	`Never answer a request for the person unless they asked you to. Once your work is clear, name your tile with hesper_agents_rename.`

type exchangeKey struct{}

// exchange is the daemon's side of one message from a client.
type exchange struct {
	key  string
	emit func(json.RawMessage) error
}

// Serve registers the server on the daemon's router. Tools run as whoever sent
// the message. reference returns the text of hesper://reference.
func Serve(router *api.Router, reference func() string) {
	mcpServer := sync.OnceValue(func() *server.MCPServer { return build(router, reference) })
	api.MCPExchange.Handle(router, func(ctx context.Context, m api.MCPMessage, emit func(json.RawMessage) error) error {
		response := mcpServer().HandleMessage(context.WithValue(ctx, exchangeKey{}, exchange{api.KeyOf(ctx), emit}), m.Message)
		if response == nil || ctx.Err() != nil {
			return ctx.Err()
		}
		raw, err := api.Marshal(response)
		if err != nil {
			return err
		}
		return emit(raw)
	})
}

func build(router *api.Router, reference func() string) *server.MCPServer {
	s := server.NewMCPServer("hesper", api.Version,
		server.WithInstructions(instructions), server.WithToolCapabilities(false), server.WithResourceCapabilities(false, false),
		server.WithToolFilter(func(ctx context.Context, tools []mcp.Tool) []mcp.Tool {
			visible, _ := api.TreeTools.Call(ctx, router, api.None{})
			return slices.DeleteFunc(slices.Clone(tools), func(tool mcp.Tool) bool {
				return !slices.ContainsFunc(visible, func(op string) bool { return api.ToolName(op) == tool.Name })
			})
		}))
	for _, op := range api.Declarations() {
		if op.Tool && !op.Feed {
			t := newTool(router, op)
			s.AddTool(t.describe(), t.call)
		}
	}
	listing := func(op *api.Decl) func(context.Context) (string, error) {
		return func(ctx context.Context) (string, error) {
			raw, err := router.Invoke(ctx, api.Request{Op: op.Name}, func(json.RawMessage) error { return nil })
			if err != nil {
				return "", err
			}
			return page(raw, 0, maxItems*10, maxBytes*4)
		}
	}
	resource(s, "agents", "Every agent of the pool", "application/json", listing(api.AgentsList.Decl))
	resource(s, "needs-you", "Approvals, questions and errors that wait for the person", "application/json", listing(api.AgentsQueue.Decl))
	resource(s, "reference", "Every hesperctl command and operation", "text/markdown", func(context.Context) (string, error) { return reference(), nil })
	return s
}

func resource(s *server.MCPServer, name, description, mime string, read func(context.Context) (string, error)) {
	uri := "hesper://" + name
	s.AddResource(mcp.NewResource(uri, name, mcp.WithResourceDescription(description), mcp.WithMIMEType(mime)),
		func(ctx context.Context, _ mcp.ReadResourceRequest) ([]mcp.ResourceContents, error) {
			text, err := read(ctx)
			return []mcp.ResourceContents{mcp.TextResourceContents{URI: uri, MIMEType: mime, Text: text}}, err
		})
}

package mcp

import (
	"context"
	"encoding/json"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/google/jsonschema-go/jsonschema"
	"github.com/mark3labs/mcp-go/mcp"

	"hesper/node/api"
)

// heartbeat keeps clients that reset their timeout on progress from giving up on a wait.
const heartbeat = 15 * time.Second

// picture is a result that is given to the model as a picture.
type picture interface {
	Picture() (mime string, base64 string)
}

type tool struct {
	router *api.Router
	op     *api.Decl
	schema *jsonschema.Schema
	// paged says that the offset parameter is this package's, not the operation's.
	paged bool
}

func newTool(router *api.Router, op *api.Decl) tool {
	schema, err := jsonschema.ForType(op.Params, &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
		reflect.TypeFor[api.Duration](): {Type: "string"},
	}})
	if err != nil {
		panic(err) // a declaration whose parameters are not JSON
	}
	if schema.Properties == nil {
		schema.Properties = map[string]*jsonschema.Schema{}
	}
	for _, field := range api.Fields(op.Params) {
		property := schema.Properties[field.Name]
		if property.Description = field.Help; len(property.Types) > 0 { // not every model takes ["null", …]
			property.Type, property.Types = property.Types[len(property.Types)-1], nil
		}
	}
	t := tool{router: router, op: op, schema: schema, paged: op.ReadOnly && schema.Properties["offset"] == nil}
	if t.paged {
		schema.Properties["offset"] = &jsonschema.Schema{Type: "integer", Description: "the nextOffset of a result that was cut"}
	}
	return t
}

func (t tool) describe() mcp.Tool {
	schema, _ := json.Marshal(t.schema)
	described := mcp.NewToolWithRawSchema(api.ToolName(t.op.Name), t.op.Help, schema)
	described.Annotations = mcp.ToolAnnotation{
		ReadOnlyHint: &t.op.ReadOnly, DestructiveHint: &t.op.Destructive, IdempotentHint: &t.op.ReadOnly, OpenWorldHint: new(false),
	}
	return described
}

func (t tool) call(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	result, err := t.run(ctx, req)
	if err != nil {
		failure, _ := api.Marshal(map[string]*api.Error{"error": api.AsError(err)})
		return mcp.NewToolResultError(string(failure)), nil
	}
	return result, nil
}

func (t tool) run(ctx context.Context, req mcp.CallToolRequest) (*mcp.CallToolResult, error) {
	x, _ := ctx.Value(exchangeKey{}).(exchange)
	offset := 0
	if t.paged {
		offset = max(0, req.GetInt("offset", 0))
		delete(req.GetArguments(), "offset")
	}
	params, err := api.Marshal(req.Params.Arguments)
	if err != nil {
		return nil, err
	}
	progress := func(json.RawMessage) error { return nil }
	if meta := req.Params.Meta; meta != nil && meta.ProgressToken != nil {
		var stop func()
		progress, stop = reportProgress(meta.ProgressToken, x.emit)
		defer stop()
	}
	raw, err := t.router.Invoke(api.WithoutPrompt(ctx), api.Request{Op: t.op.Name, Params: params, Key: x.key}, progress)
	if err != nil {
		return nil, err
	}
	if image, ok := reflect.New(t.op.Result).Interface().(picture); ok {
		err := json.Unmarshal(raw, image)
		mime, data := image.Picture()
		return &mcp.CallToolResult{Content: []mcp.Content{mcp.NewImageContent(data, mime)}}, err
	}
	text, err := page(raw, offset, maxItems, maxBytes)
	return mcp.NewToolResultText(text), err
}

// reportProgress turns an operation's steps into notifications, and repeats the
// last one while nothing happens.
func reportProgress(token mcp.ProgressToken, emit api.Emit) (onStep api.Emit, stop func()) {
	var count atomic.Int64
	var last atomic.Pointer[string]
	notify := func() error {
		raw, err := api.Marshal(map[string]any{
			"jsonrpc": mcp.JSONRPC_VERSION, "method": "notifications/progress",
			"params": map[string]any{"progressToken": token, "progress": count.Add(1), "message": last.Load()},
		})
		if err != nil {
			return err
		}
		return emit(raw)
	}
	last.Store(new("working"))
	ticker, done := time.NewTicker(heartbeat), make(chan struct{})
	go func() {
		defer ticker.Stop()
		for {
			select {
			case <-ticker.C:
				_ = notify() // a client that has gone ends the call itself
			case <-done:
				return
			}
		}
	}()
	return func(raw json.RawMessage) error {
		var step api.Step
		if err := json.Unmarshal(raw, &step); err != nil {
			return err
		}
		last.Store(&step.Text)
		return notify()
	}, func() { close(done) }
}

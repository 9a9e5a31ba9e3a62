package cli

import (
	"context"
	"encoding/json"

	"hesper/node/api"
)

// pinWait gives a tool call that waits for the next state the states to count
// from, so that its repetition after a restart of the daemon misses nothing.
// Any other message, and one that the daemon will refuse, stays as it is.
func pinWait(ctx context.Context, via api.Invoker, message json.RawMessage) json.RawMessage {
	var call struct {
		Params struct{ Arguments api.WaitAgents }
	}
	var whole, params, arguments map[string]json.RawMessage
	if json.Unmarshal(message, &call) != nil || !call.Params.Arguments.Next || len(call.Params.Arguments.From) > 0 ||
		json.Unmarshal(message, &whole) != nil || json.Unmarshal(whole["params"], &params) != nil ||
		json.Unmarshal(params["arguments"], &arguments) != nil || arguments == nil {
		return message
	}
	from, err := moments(ctx, via, call.Params.Arguments.Agents)
	if err != nil {
		return message
	}
	// What was decoded encodes again.
	arguments["from"], _ = api.Marshal(from)
	params["arguments"], _ = api.Marshal(arguments)
	whole["params"], _ = api.Marshal(params)
	pinned, _ := api.Marshal(whole)
	return pinned
}

// moments says where each of the agents is now.
func moments(ctx context.Context, via api.Invoker, agents []string) (now []api.Moment, err error) {
	for _, name := range agents {
		a, err := api.AgentsShow.Call(ctx, via, api.Target{Agent: name})
		if err != nil {
			return nil, err
		}
		now = append(now, a.Moment())
	}
	return now, nil
}

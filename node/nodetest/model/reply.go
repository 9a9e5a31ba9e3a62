package model

import (
	"fmt"
	"iter"
	"net/http"
	"strings"
	"time"
)

// reply writes one step in the format of one API. The token counts are fixed,
// so that tests can work out the totals to expect.
type reply struct {
	w       http.ResponseWriter
	gone    <-chan struct{}
	request Request
	step    Step
}

func (r reply) event(kind string, fields object) {
	r.w.Header().Set("Content-Type", "text/event-stream")
	fields["type"] = kind
	// A client that has hung up is noticed through gone.
	_, _ = fmt.Fprintf(r.w, "event: %s\ndata: %s\n\n", kind, encode(fields))
	_ = http.NewResponseController(r.w).Flush()
}

// pieces yields the step's text: whole, or word by word at its pace.
func (r reply) pieces() iter.Seq[string] {
	return func(yield func(string) bool) {
		if r.step.Pace == 0 {
			yield(r.step.Text)
			return
		}
		for word := range strings.SplitAfterSeq(r.step.Text, " ") {
			select {
			case <-time.After(r.step.Pace):
			case <-r.gone:
				return
			}
			if !yield(word) {
				return
			}
		}
	}
}

func (r reply) message(content []object, stopReason any) object {
	return object{
		"id": newID("msg_"), "type": "message", "role": "assistant", "model": r.request.Model,
		"content": content, "stop_reason": stopReason,
		"usage": object{"input_tokens": 120, "cache_creation_input_tokens": 30, "cache_read_input_tokens": 900, "output_tokens": 1},
	}
}

func (r reply) wholeMessage() {
	writeJSON(r.w, http.StatusOK, r.message([]object{{"type": "text", "text": r.step.Text}}, "end_turn"))
}

func (r reply) messages() {
	r.event("message_start", object{"message": r.message([]object{}, nil)})
	index, stopReason := 0, "end_turn"
	if r.step.Text != "" {
		r.event("content_block_start", object{"index": index, "content_block": object{"type": "text", "text": ""}})
		for piece := range r.pieces() {
			r.event("content_block_delta", object{"index": index, "delta": object{"type": "text_delta", "text": piece}})
		}
		r.event("content_block_stop", object{"index": index})
		index++
	}
	if r.step.Call != nil {
		name, input := r.step.Call(r.request)
		r.event("content_block_start", object{"index": index, "content_block": object{"type": "tool_use", "id": newID("toolu_"), "name": name, "input": object{}}})
		r.event("content_block_delta", object{"index": index, "delta": object{"type": "input_json_delta", "partial_json": encode(input)}})
		r.event("content_block_stop", object{"index": index})
		stopReason = "tool_use"
	}
	r.event("message_delta", object{"delta": object{"stop_reason": stopReason}, "usage": object{"output_tokens": 42}})
	r.event("message_stop", object{})
}

func (r reply) responses() {
	id := newID("resp_")
	r.event("response.created", object{"response": object{"id": id}})
	if r.step.Text != "" {
		item := object{"type": "message", "role": "assistant", "id": newID("msg_"), "content": []object{}}
		r.event("response.output_item.added", object{"output_index": 0, "item": item})
		for piece := range r.pieces() {
			r.event("response.output_text.delta", object{"item_id": item["id"], "output_index": 0, "content_index": 0, "delta": piece})
		}
		item["content"] = []object{{"type": "output_text", "text": r.step.Text}}
		r.event("response.output_item.done", object{"output_index": 0, "item": item})
	}
	if r.step.Call != nil {
		r.event("response.output_item.done", object{"output_index": 1, "item": r.callItem()})
	}
	r.event("response.completed", object{"response": object{"id": id, "usage": object{
		"input_tokens": 1020, "input_tokens_details": object{"cached_tokens": 900},
		"output_tokens": 42, "output_tokens_details": object{"reasoning_tokens": 7}, "total_tokens": 1062,
	}}})
}

func (r reply) callItem() object {
	name, input := r.step.Call(r.request)
	item := object{"id": newID("fc_"), "call_id": newID("call_"), "name": name}
	if namespace, inner, ok := strings.Cut(name, "."); ok {
		item["namespace"], item["name"] = namespace, inner
	} else if namespace, ok := r.request.namespaces[name]; ok {
		item["namespace"] = namespace
	}
	if text, ok := input.(string); ok {
		item["type"], item["input"] = "custom_tool_call", text
	} else {
		item["type"], item["arguments"] = "function_call", encode(input)
	}
	return item
}

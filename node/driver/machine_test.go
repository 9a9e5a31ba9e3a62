package driver_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"pgregory.net/rapid"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/codex"
	"hesper/node/driver/shell"
	"hesper/pty/keeper"
)

// anyEvent draws from all that any CLI says, in no sensible order.
func anyEvent(t *rapid.T, seq uint64) keeper.Event {
	e := keeper.Event{Seq: seq, Time: time.Unix(1e9, int64(seq)*3e8).UTC()}
	pick := func(options ...string) string { return rapid.SampledFrom(options).Draw(t, "") }
	switch rapid.IntRange(0, 5).Draw(t, "kind") {
	case 0, 1:
		e.Kind, e.Text = keeper.EventStatus, "state="+pick("idle", "working", "blocked", "done", "error", "clear", "")+pick("", "", ":id=a", ":msg=YQ==")
	case 2, 3:
		name := pick("SessionStart", "SessionEnd", "UserPromptSubmit", "PermissionRequest", "PreToolUse", "Stop", "StopFailure", "SubagentStart", "SubagentStop")
		kind := pick("mailbox", "prompt", "busy", "done", "halt", "error", "retry", "asked", "resolved", "job")
		e.Kind, e.Hook = keeper.EventHook, &keeper.Hook{Waiting: name == "PermissionRequest", Payload: fmt.Appendf(nil,
			`{"hook_event_name":%q,"type":%q,"id":"r","session_id":%q,"agent_id":%q,"tool_name":%q,"tool_input":%s}`, name, kind,
			pick("one", "two", "../x"), pick("", "", "a"), pick("Bash", "AskUserQuestion", "request_user_input"),
			pick(`{"command":"ls"}`, `{"questions":[{"question":"q","options":[]},{}]}`, `null`, `[`))}
	case 4:
		e.Kind, e.Of = keeper.EventHookGone, rapid.Uint64Range(1, seq).Draw(t, "of")
	default:
		e.Kind, e.Key = keeper.EventKind(pick("keys", "write", "foreground", "title", "gap", "unheard-of")), pick("enter/1/a", "paste/1/a", "answer/1/x", "")
	}
	return e
}

// Whatever comes, in whatever order, the status is coherent, and a machine that
// is saved and loaded before each event agrees with one that never is.
func TestMachineIsCoherentAndRestorable(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		d := rapid.SampledFrom(append(slices.Clone(clis), cli{"shell", shell.Driver{}})).Draw(t, "cli").driver
		steady, restored, turns := driver.NewMachine(), driver.NewMachine(), 0
		for seq := range rapid.Uint64Range(1, 60).Draw(t, "events") {
			e := anyEvent(t, seq+1)
			var err error
			if restored, err = restored.Reloaded(); err != nil {
				t.Fatal(err)
			}
			s, other := steady.Apply(d, e), restored.Apply(d, e)
			got, _ := api.Marshal(other)
			want, _ := api.Marshal(s)
			if string(got) != string(want) || s.State.NeedsYou() != (s.Attention != nil) || s.Turns < turns || s.Conversation == "../x" {
				t.Fatalf("after %+v: %s, and restored %s", e, want, got)
			}
			turns = s.Turns
		}
		s := steady.Apply(d, keeper.Event{Kind: keeper.EventExit, Exit: &keeper.Exit{}})
		if s.State != api.Exited || s.Attention != nil || s.Jobs != 0 {
			t.Fatalf("ended as %+v", s)
		}
	})
}

func TestTheTaskDoesNotConfirmAMessage(t *testing.T) {
	m := driver.NewMachine()
	apply := func(e keeper.Event) {
		e.Seq, e.Time = m.Seq+1, time.Unix(int64(m.Seq+1), 0)
		m.Apply(codex.Driver{}, e)
	}
	prompt := func(text string) keeper.Event {
		return keeper.Event{Kind: keeper.EventHook, Hook: &keeper.Hook{Payload: fmt.Appendf(nil, `{"hook_event_name":"UserPromptSubmit","prompt":%q}`, text)}}
	}
	apply(keeper.Event{Kind: keeper.EventStatus, Text: "state=working"})
	apply(keeper.Event{Kind: keeper.EventWrite, Key: "enter/1/note"})
	m.Sends[0].Probe = "note"
	if apply(prompt("the task")); m.Sends[0].Taken {
		t.Fatal("the task's hook confirmed the message")
	}
	if apply(prompt("[Image #1]")); !m.Sends[0].Taken {
		t.Fatal("the next hook did not confirm it")
	}
}

func TestAReplyThatIsOvertakenByItsTurnsEndIsKept(t *testing.T) {
	status := func(state string) keeper.Event { return keeper.Event{Kind: keeper.EventStatus, Text: "state=" + state} }
	hook := func(fields string) keeper.Event {
		return keeper.Event{Kind: keeper.EventHook, Hook: &keeper.Hook{Payload: []byte(`{"hook_event_name":` + fields + `}`)}}
	}
	for _, c := range clis[:2] {
		m := driver.NewMachine()
		var s driver.Status
		for i, e := range []keeper.Event{
			status("working"), hook(`"UserPromptSubmit"`), status("done"), hook(`"Stop","last_assistant_message":"late"`),
			status("working"), status("done"), // no prompt began this, so it is no turn
		} {
			e.Seq = uint64(i + 1)
			if s = m.Apply(c.driver, e); i >= 3 && (s.Result != "late" || s.Turns != 1) {
				t.Fatalf("%s after event %d: %+v", c.name, e.Seq, s)
			}
		}
	}
}

func TestAPromptThatGivesWayToADialogWasNotReadiness(t *testing.T) {
	m := driver.NewMachine()
	for i, step := range []struct {
		composer driver.Composer
		want     api.State
	}{{driver.Empty, api.Starting}, {driver.Empty, api.Idle}, {driver.Empty, api.Idle}, {driver.Hidden, api.Starting}} {
		m.Now = time.Unix(int64(i+1)*60, 0)
		if m.LookWithoutReports(&driver.Screen{}, step.composer); m.Phase != step.want {
			t.Fatalf("look %d gave %s, want %s", i, m.Phase, step.want)
		}
	}
}

func FuzzHookPayload(f *testing.F) {
	f.Add([]byte(`{"hook_event_name":"PermissionRequest","tool_name":"apply_patch","tool_input":{"command":"*** Add File: a"}}`))
	f.Add([]byte(`{"type":"asked","id":"p","questions":[{"question":"q"}]}`))
	f.Fuzz(func(t *testing.T, payload []byte) {
		for _, c := range clis {
			s := driver.NewMachine().Apply(c.driver, keeper.Event{Seq: 1, Kind: keeper.EventHook, Hook: &keeper.Hook{Payload: payload}})
			if s.Attention != nil && s.Attention.Title != api.Plain(s.Attention.Title) {
				t.Fatalf("%s shows %q", c.name, s.Attention.Title)
			}
		}
	})
}

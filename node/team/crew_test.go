package team

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"hesper/node/api"
)

func TestAMessageWakesOneMember(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		r.post("", "general", "no tag, mail me@example.com about `@atlas` and @types/node")
		r.woken("zeus")
		if p := r.post("zeus", "team", "@zeus asks @Atlas, then @themis and @nobody"); !strings.Contains(p.Note, "@nobody") {
			t.Errorf("the note is %q", p.Note)
		}
		r.woken("atlas")
		for _, kind := range []api.PostKind{api.PostStatus, api.PostDone} {
			must(r, "atlas", api.TeamPost, api.NewPost{Channel: "team", Kind: kind, Text: "@zeus news"})
		}
		refused(r, "", api.TeamPost, api.NewPost{Text: "@zoos first, then @zeus"}, "@zoos is not on the team")
		refused(r, "", api.TeamPost, api.NewPost{Channel: "genral", Text: "misplaced"}, `no channel "genral"`)
		refused(r, "", api.TeamPost, api.NewPost{Text: strings.Repeat("x", api.MaxPost+1)}, "limit of 64 KiB")
		r.restart()
		r.woken()
		if kept := r.channel("general"); !strings.Contains(kept, "@zoos first") || !strings.Contains(kept, "misplaced") {
			t.Errorf("#general has %q", kept)
		}

		q := must(r, "atlas", api.TeamPost, api.NewPost{Channel: "team", Kind: api.PostQuestion, Text: "Which port?"})
		if link := r.asked("Which port?").Link; !strings.Contains(link, "thread="+q.ID) || !strings.Contains(r.channel("general"), "Which port?") {
			t.Errorf("the question links to %q", link)
		}
		must(r, "", api.TeamPost, api.NewPost{Thread: q.ID, Text: "8080"})
		if r.woken("atlas"); len(r.queue()) > 0 {
			t.Error("an answered question is in the queue")
		}
	})
}

func TestAChannelPagesBackToItsStart(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		var want, got []string
		for i := range 40 {
			want = append(want, must(r, "", api.TeamPost, api.NewPost{Kind: api.PostStatus, Text: fmt.Sprint(i, strings.Repeat("x", 60_000))}).ID)
		}
		for page, before := (api.Posts{More: true}), ""; page.More; before = got[0] {
			page = must(r, "", api.TeamRead, api.ReadChannel{Before: before, Limit: 30})
			for _, p := range slices.Backward(page.Items) {
				got = slices.Insert(got, 0, p.ID)
			}
		}
		if !slices.Equal(got, want) {
			t.Errorf("read %v, wrote %v", got, want)
		}
	})
}

func TestSilenceIsToldOnceThenGoesToThePerson(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		r.post("", "general", "Hello")
		r.endTurn("zeus")
		r.pass(replyGrace)
		r.endTurn("zeus")
		r.pass(time.Hour)
		if turns := r.woken("zeus", "zeus"); !strings.Contains(turns[1].text, "without a reply") {
			t.Errorf("the reminder is %q", turns[1].text)
		}
		r.asked("Zeus has not answered")
		if r.post("zeus", "general", "Sorry."); len(r.queue()) > 0 {
			t.Error("the finding outlived its cause")
		}
	})
}

func TestALoopStopsAndAsks(t *testing.T) {
	withTeam(t, func(_ *testing.T, r *rig) {
		pair := []string{"atlas", "themis"}
		for i := range 13 {
			r.post(pair[i%2], "team", "@"+pair[1-i%2]+" no, you")
		}
		r.woken(slices.Repeat([]string{"themis", "atlas"}, 6)...)
		r.restart()
		r.choose("round in circles", 1)
		r.woken("themis")
	})
}

func TestAnIdleHourAndAStallCostNoTurn(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		r.pass(time.Hour)
		r.woken()
		if len(r.queue()) > 0 || r.channel("general") != "" {
			t.Fatal("an idle team spoke")
		}

		r.specified("atlas")
		r.post("atlas", "T-1", "I will do it later.")
		r.endTurn("atlas")
		r.endTurn("prometheus")
		r.woken("prometheus", "atlas")
		r.pass(time.Hour)
		r.restart()
		r.pass(time.Hour)
		r.woken()
		if log := r.channel("T-1"); strings.Count(log, "has stalled") != 1 || r.member("atlas").State != api.Asleep {
			t.Errorf("Atlas is %s, and the log is %s", r.member("atlas").State, log)
		}
		r.choose("T-1 has stalled with Atlas", 1)
		r.woken("atlas")

		r.set("atlas", func(a *api.Agent) { a.State, a.Attention = api.Exited, &api.Attention{Kind: api.Errored} })
		r.pass(15 * time.Minute)
		if r.woken(); r.member("atlas").State != api.Idle {
			t.Errorf("after a crash Atlas is %s", r.member("atlas").State)
		}
		r.set("atlas", func(a *api.Agent) { a.Reachable = false })
		r.pass(3 * time.Hour)
		r.woken("zeus")
	})
}

func TestTheWatchdogBacksOff(t *testing.T) {
	var dog watchdog
	var pauses []float64
	for at := (&alarm{now: time.Unix(0, 0)}); len(pauses) < 7; at = (&alarm{now: at.next}) {
		if len(pauses) == 5 {
			dog.stir(api.Post{From: "zeus"}, at.now)
		}
		dog.due(at, false)
		pauses = append(pauses, at.next.Sub(at.now).Minutes())
	}
	if want := []float64{1.5, 3, 6, 15, 15, 1.5, 3}; !slices.Equal(pauses, want) {
		t.Errorf("paused for %v minutes, want %v", pauses, want)
	}
}

func TestNightShift(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		reset := time.Now().Add(5 * time.Hour)
		hold := func(name string, until time.Time) {
			r.set(name, func(a *api.Agent) { a.State, a.ResetAt, a.Since = api.Held, until, time.Now() })
		}
		hold("zeus", reset)
		hold("atlas", reset)
		r.post("", "general", "For the morning")
		r.pass(time.Hour)
		r.restart()
		r.pass(time.Until(reset) - time.Second)
		r.woken()
		r.pass(time.Minute)
		turns := r.woken("zeus", "zeus", "atlas")
		if !strings.Contains(turns[1].text, "For the morning") || turns[2].at.Sub(turns[0].at) < wakeGap || strings.Count(r.channel("general"), "back at work") != 2 {
			t.Errorf("the turns are %v, and #general has %s", turns, r.channel("general"))
		}

		for range 3 { // a CLI that does not say when its limit ends
			hold("hermes", time.Time{})
			r.pass(blindRetry)
			r.woken("hermes")
		}
		r.endTurn("hermes")
		if said := r.channel("general"); strings.Count(said, "Hermes") != 2 {
			t.Errorf("#general has %s", said)
		}
	})
}

func TestRoleFiles(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		up := api.StartTeam{TeamRef: api.TeamRef{Project: "app"}}
		r.write(r.file("atlas/persona.md"), "\xff\xfeH\x00i\x00\r\x00\n\x00!\x00")
		r.write(r.file("atlas/memory.md"), "\ufeff- old\r\n")
		must(r, "atlas", api.TeamRemember, api.TeamText{Text: "new"})
		r.specified("atlas")
		b := must(r, "atlas", api.TeamBrief, api.TeamRef{})
		if !strings.Contains(b.Prompt, "Hi\n!") || !strings.HasSuffix(b.Prompt, "- old\n- new") || !strings.Contains(b.Note, "Do it.") {
			t.Errorf("the briefing is %+v", b)
		}

		r.write(r.file("atlas/role.json"), "{\n\"duty\": \"boss\"}")
		refused(r, "", api.TeamUp, up, "atlas/role.json: line 2")
		if problems := r.service.Problems(); len(problems) != 1 || r.post("", "atlas", "Still there?").To != "atlas" {
			t.Errorf("the problems are %v", problems)
		}
		r.write(r.file("atlas/role.json"), "// mine\n{\"duty\": \"engineer\"}")
		before := r.member("atlas").ID
		up.Kinds = map[string]string{"atlas": "codex"}
		must(r, "", api.TeamUp, up)
		if text, _ := os.ReadFile(r.file("atlas/role.json")); !strings.Contains(string(text), "// mine") || r.member("atlas").ID == before {
			t.Errorf("with another CLI, Atlas is the same agent or its file is %s", text)
		}

		r.turns = nil
		must(r, "", api.TeamHire, api.TeamText{Text: "someone for @docs"})
		r.woken("hermes")
		refused(r, "hermes", api.TeamDraft, api.RoleDraft{Name: "../x", Duty: api.Engineer, Persona: "p"}, "cannot be a member's name")
		must(r, "hermes", api.TeamDraft, api.RoleDraft{Name: "Clio", Title: "writer", Duty: api.Engineer, Persona: "You write."})
		refused(r, "", api.TeamPost, api.NewPost{Text: "@clio hello"}, "@clio is not on the team")
		r.choose("Hire Clio", 0)
		r.post("", "general", "@clio hello")
		r.woken("clio")

		r.check(os.RemoveAll(r.file("atlas")))
		must(r, "", api.TeamUp, api.StartTeam{TeamRef: up.TeamRef})
		if r.pass(rounds[0]); !strings.Contains(r.woken("zeus")[0].text, "T-1 is with Atlas, who has left") {
			t.Error("the manager was not asked about a dismissed member's ticket")
		}
	})
}

package team

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"hesper/node/api"
)

var t1 = api.TicketRef{Ticket: "T-1"}

func says(ref api.TicketRef, text string) api.TicketText {
	return api.TicketText{TicketRef: ref, Text: text}
}

func passes(t api.Ticket) api.ReviewTicket {
	return api.ReviewTicket{TicketText: says(api.TicketRef{Ticket: t.ID}, "Good."), Commit: t.Commit, Pass: true}
}

func decides(t api.Ticket) api.DecideTicket {
	return api.DecideTicket{TicketRef: api.TicketRef{Ticket: t.ID}, Of: t.Gate}
}

// specified opens a ticket for an engineer, with its spec approved.
func (r *rig) specified(engineer string) api.TicketRef {
	ref := api.TicketRef{Ticket: must(r, "", api.TicketsNew, api.NewTicket{Title: "Work"}).ID}
	must(r, "zeus", api.TicketsAssign, api.AssignTicket{TicketRef: ref, Engineer: engineer})
	must(r, "", api.TicketsApprove, decides(must(r, "prometheus", api.TicketsSpec, says(ref, "Do it."))))
	return ref
}

func (r *rig) built(ref api.TicketRef, engineer, file, content string) api.Ticket {
	r.commit(must(r, engineer, api.TicketsCheckout, ref).Dir, file, content)
	return must(r, engineer, api.TicketsSubmit, says(ref, "Did it."))
}

func (r *rig) approved(engineer, file, content string) api.TicketRef {
	ref := r.specified(engineer)
	must(r, "", api.TicketsApprove, decides(must(r, "themis", api.TicketsReview, passes(r.built(ref, engineer, file, content)))))
	return ref
}

// At each stage, everyone tries each step that is not theirs to take now.
func TestNoGateCanBeSkipped(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		start := r.git(r.dir, "rev-parse", "main")
		work := r.commit(r.member("atlas").Dir, "early", "written before any spec")
		only := func(allowed ...string) api.Ticket {
			t.Helper()
			now := must(r, "", api.TicketsShow, t1)
			steps := map[string]func(as string) (api.Ticket, error){
				"approve": func(as string) (api.Ticket, error) { return try(r, as, api.TicketsApprove, decides(now)) },
				"review":  func(as string) (api.Ticket, error) { return try(r, as, api.TicketsReview, passes(now)) },
				"promote": func(as string) (api.Ticket, error) { return try(r, as, api.TicketsPromote, t1) },
				"deliver": func(as string) (api.Ticket, error) {
					return try(r, as, api.TicketsDeliver, api.DeliverTicket{TicketText: says(t1, "Here."), Commit: work})
				},
			}
			for name, step := range steps {
				for _, as := range []string{"", "zeus", "prometheus", "atlas", "daedalus", "themis", "hermes"} {
					if slices.Contains(allowed, as+":"+name) {
						continue
					}
					if _, err := step(as); api.CodeOf(err) != api.Forbidden {
						t.Fatalf("in the stage %s, %s by %q gave %v", now.Stage, name, as, err)
					}
				}
			}
			if must(r, "", api.TicketsShow, t1).Rev != now.Rev || r.git(r.dir, "rev-parse", "main") != start {
				t.Fatalf("a refused step changed something in the stage %s", now.Stage)
			}
			return now
		}
		must(r, "zeus", api.TicketsNew, api.NewTicket{Title: "Work"})
		must(r, "zeus", api.TicketsAssign, api.AssignTicket{TicketRef: t1, Engineer: "atlas"})
		only()
		refused(r, "atlas", api.TicketsCheckout, t1, "out of order for T-1: it needs a spec")
		refused(r, "", api.TicketsSpec, says(t1, "Mine."), "only a member")
		must(r, "prometheus", api.TicketsSpec, says(t1, "Do it."))
		only(":approve")
		r.choose("Approve the spec", 0)
		only("atlas:deliver")
		r.built(t1, "atlas", "new", "text")
		must(r, "themis", api.TicketsReview, passes(only("atlas:deliver", "themis:review")))
		only("atlas:deliver", ":approve")
		r.restart()
		r.choose("Approve for main", 0)
		ticket := only("atlas:deliver", ":promote", "zeus:promote")
		must(r, "zeus", api.TicketsPromote, t1)
		if start = r.git(r.dir, "rev-parse", "main"); start != ticket.Sandbox || only().Stage != api.StageDone {
			t.Errorf("main is at %s, not the approved %s", start, ticket.Sandbox)
		}
		r.woken("prometheus", "atlas", "themis", "zeus")
	})
}

func TestApprovalsLapse(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		r.specified("atlas")
		first := must(r, "prometheus", api.TicketsSpec, says(t1, "Do more."))
		refused(r, "atlas", api.TicketsCheckout, t1, "waits for the person's approval")
		stale := r.asked("Approve the spec")
		must(r, "prometheus", api.TicketsSpec, says(t1, "Do something else."))
		refused(r, "", api.TicketsApprove, decides(first), "now stands at")
		refused(r, "", api.TicketsApprove, api.DecideTicket{TicketRef: t1}, "now stands at")
		if stale.answer(t.Context(), api.Answer{Decision: api.Allow}) == nil {
			t.Fatal("the queue's entry for one spec approved another")
		}
		r.choose("Approve the spec", 0)

		old := r.built(t1, "atlas", "a", "1")
		newer := r.built(t1, "atlas", "a", "2")
		refused(r, "themis", api.TicketsReview, passes(old), "the commit under review")
		must(r, "themis", api.TicketsReview, passes(newer))
		r.choose("Approve for main", 0)
		newest := r.built(t1, "atlas", "a", "3")
		refused(r, "zeus", api.TicketsPromote, t1, "waits for the reviewer")

		sandbox := must(r, "themis", api.TicketsReview, passes(newest))
		r.choose("Approve for main", 0)
		r.git(r.dir, "branch", "--force", sandbox.Branch, r.commit(r.member("atlas").Dir, "a", "slipped in"))
		refused(r, "zeus", api.TicketsPromote, t1, "no longer at the reviewed commit")

		r.write(r.file("atlas/role.json"), `{"duty": "reviewer"}`)
		must(r, "", api.TeamUp, api.StartTeam{TeamRef: api.TeamRef{Project: "app"}})
		refused(r, "atlas", api.TicketsReview, passes(must(r, "", api.TicketsShow, t1)), "nobody reviews their own work")
		if r.git(r.dir, "rev-list", "--count", "main") != "1" {
			t.Error("main has moved")
		}
	})
}

func TestPromotionLeavesOtherWorkAlone(t *testing.T) {
	withTeam(t, func(t *testing.T, r *rig) {
		unapproved := r.specified("daedalus")
		waiting := must(r, "themis", api.TicketsReview, passes(r.built(unapproved, "daedalus", "shared", "theirs")))
		first, clashing, last := r.approved("atlas", "shared", "ours"), r.approved("atlas", "shared", "others"), r.approved("atlas", "last", "x")
		must(r, "", api.TicketsReject, decides(waiting))

		r.write(filepath.Join(r.dir, "README.md"), "being edited\n")
		if got := must(r, "zeus", api.TicketsPromote, first); !strings.Contains(got.Blocked, "uncommitted changes") || r.git(r.dir, "ls-files") != "README.md" {
			t.Fatalf("with a dirty checkout: %+v", got)
		}
		r.choose("waits to go to main", 2)
		if r.git(r.dir, "show", "main:shared") != "ours" || r.git(r.dir, "status", "--porcelain") != "M README.md" {
			t.Fatalf("the checkout is %q", r.git(r.dir, "status", "--porcelain"))
		}

		r.turns = nil
		must(r, "zeus", api.TicketsPromote, clashing)
		if told := r.woken("atlas")[0].text; !strings.Contains(told, "conflicts with main in shared") {
			t.Errorf("the engineer was told %q", told)
		}
		if got := must(r, "themis", api.TicketsReview, passes(r.built(unapproved, "daedalus", "shared", "again"))); got.With != "daedalus" || got.Sandbox != "" {
			t.Errorf("a conflict in review left %+v", got)
		}

		r.git(r.dir, "switch", "--quiet", "--create", "mine")
		must(r, "zeus", api.TicketsPromote, last)
		if r.git(r.dir, "ls-tree", "--name-only", "main") != "README.md\nlast\nshared" || r.git(r.dir, "status", "--porcelain", "--branch") != "## mine\n M README.md" {
			t.Errorf("the checkout is %q", r.git(r.dir, "status", "--porcelain", "--branch"))
		}
	})
}

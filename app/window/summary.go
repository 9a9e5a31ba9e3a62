package window

import (
	"cmp"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strings"

	"hesper/node/api"
)

// entry is something that waits for the person.
type entry struct {
	// id changes with each new request or finished turn.
	id, title, detail, route string
}

// summary is what the tray, the badge and notifications tell of the pool.
type summary struct {
	// known is false while the daemon is away.
	known         bool
	queue, review []entry
	working       int
}

func summarize(agents map[api.AgentID]api.Agent) summary {
	s := summary{known: true}
	oldestFirst := func(a, b api.Agent) int { return cmp.Or(a.Since.Compare(b.Since), cmp.Compare(a.ID, b.ID)) }
	for _, a := range slices.SortedFunc(maps.Values(agents), oldestFirst) {
		name, at := api.Line(a.Name, 60), "?agent="+url.QueryEscape(string(a.ID))
		if !a.Reachable && a.Kind != api.NoticeKind {
			name += " (offline)"
		}
		switch {
		case a.Closed:
		case a.State.NeedsYou():
			request := cmp.Or(a.Attention, &api.Attention{})
			e := entry{string(a.ID) + " " + request.ID, name + " needs you", api.Line(describe(*request), 200), "agent" + at}
			if a.Kind == api.NoticeKind {
				e.title, e.route = name, "inbox"+at
			}
			s.queue = append(s.queue, e)
		case a.State == api.Done && a.Unread && a.Labels[api.LabelReview] != "":
			s.review = append(s.review, entry{fmt.Sprint(a.ID, " turn ", a.Turns), name + " is ready to review", api.Line(a.Summary, 200), "review" + at})
		case !a.State.Settled() && a.Reachable:
			s.working++
		}
	}
	return s
}

func describe(request api.Attention) string {
	if strings.Contains(request.Title, request.Detail) {
		return request.Title
	}
	return strings.TrimPrefix(request.Title+": "+request.Detail, ": ")
}

func (s summary) entries() []entry { return slices.Concat(s.queue, s.review) }

// counts reads "2 need you, 5 working".
func (s summary) counts() string {
	if !s.known {
		return "The daemon is not running"
	}
	var parts []string
	if n := len(s.queue); n == 1 {
		parts = append(parts, "1 needs you")
	} else if n > 1 {
		parts = append(parts, fmt.Sprint(n, " need you"))
	}
	if len(s.review) > 0 {
		parts = append(parts, fmt.Sprint(len(s.review), " to review"))
	}
	if s.working > 0 {
		parts = append(parts, fmt.Sprint(s.working, " working"))
	}
	return cmp.Or(strings.Join(parts, ", "), "Nothing needs you")
}

// missingFrom returns the entries of s that other lacks.
func (s summary) missingFrom(other summary) []entry {
	ids := map[string]bool{}
	for _, e := range other.entries() {
		ids[e.id] = true
	}
	return slices.DeleteFunc(s.entries(), func(e entry) bool { return ids[e.id] })
}

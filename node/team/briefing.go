package team

import (
	"cmp"
	"context"
	"fmt"
	"path/filepath"
	"strings"

	"hesper/node/api"
)

const (
	// maxNote is what the CLIs take as context from a hook.
	maxNote = 8 << 10
	maxFact = 1000
)

const handbook = `# How the team works

Nobody reads this conversation. The person and the team see only what you post with hesper_team_post.
- Answer each message in its thread, then end your turn. Never wait or poll: you are woken when you are needed.
- A message wakes one member, the first that it tags with @name, and costs that member a turn. Tag only whom you need.
- The kinds status and done wake nobody. Use them for news and for last words, and never post thanks.
- The kind question asks the person. Offer choices where you can.
- #general is the person's channel, and #team is for the work. A ticket's id is the channel of its working log: note there what the next member needs to know.
- A ticket goes: spec, the person approves, an engineer builds, the reviewer passes it to a sandbox branch, the person approves, the manager promotes. Use the hesper_tickets tools for each step; they tell the next member for you.
- Never push, and never commit to or merge into %s yourself. Change files only in a worktree of your own.
- Keep what you will need again with hesper_team_remember.`

// brief reads a member's files anew, so an edit applies when it next wakes.
func (c *crew) brief(_ context.Context, by api.TeamMember, _ api.TeamRef) (api.MemberBriefing, error) {
	t := c.team()
	r, err := readRole(t.Files, by.Name)
	self, unread := character(t.Files, by.Name)
	if err = cmp.Or(err, unread); err != nil {
		c.say("broken/"+err.Error(), inGeneral, "%s goes on with its role as it last was. %v", title(by.Name), err)
		return api.MemberBriefing{}, err
	}
	return api.MemberBriefing{Prompt: introduction(t, by) + "\n\n" + self, Note: c.ticketsOf(t, by), Model: r.Model}, nil
}

func introduction(t teamRecord, me api.TeamMember) string {
	var b strings.Builder
	fmt.Fprintf(&b, "You are %s (@%s), %s on the team of the project %s. The others are:\n", title(me.Name), me.Name, me.Title, t.Project)
	for _, m := range t.Members {
		if m.Name != me.Name {
			fmt.Fprintf(&b, "- @%s, %s\n", m.Name, m.Title)
		}
	}
	fmt.Fprintf(&b, "\n"+handbook, t.Main)
	return b.String()
}

// ticketsOf tells a member where its tickets stand.
func (s *Service) ticketsOf(t teamRecord, me api.TeamMember) string {
	var list, details strings.Builder
	for _, ticket := range s.dir.open(t.ID) {
		own := ticket.With == me.Name || ticket.Engineer == me.Name
		if own || me.Duty == api.Manager {
			fmt.Fprintf(&list, "- %s, %s: %s.\n", ticket.ID, ticket.Title, waitsFor[ticket.Stage])
		}
		if !own {
			continue
		}
		fmt.Fprintf(&details, "\n%s:\n%s\nIts log ends:\n", ticket.ID, api.Clip(cmp.Or(ticket.Spec, ticket.Text), maxNote/2))
		log, _ := s.posts.page(stretch{team: t.ID, channel: ticket.ID, limit: 5}) // hesper_tickets_show reports a failure
		for _, p := range s.judged(t, me, log.Items) {
			fmt.Fprintf(&details, "- %s: %s\n", p.From, api.Line(p.Text, 400))
		}
	}
	if list.Len() == 0 {
		return ""
	}
	return api.Clip("Your open tickets, which hesper_tickets_show has in full:\n"+list.String()+details.String(), maxNote)
}

func (c *crew) remember(_ context.Context, by api.TeamMember, p api.TeamText) (api.None, error) {
	c.gate.Lock()
	defer c.gate.Unlock()
	files := c.team().Files
	path, fact := filepath.Join(files, by.Name, memoryFile), "- "+api.Line(p.Text, 2*maxFact)+"\n"
	self, err := character(files, by.Name)
	switch err = cmp.Or(err, checkText("the fact", p.Text)); {
	case err != nil || strings.Contains(self+"\n", fact):
		return api.None{}, err
	case len(p.Text) > maxFact:
		return api.None{}, api.Errorf(api.TooLarge, "a fact is at most %d bytes", maxFact)
	case len(self)+len(fact) > api.MaxPost-maxFact:
		return api.None{}, api.Errorf(api.TooLarge, "%s is full", path).WithHint("ask the person to shorten it")
	}
	// It is written whole, since an editor may have saved it in another encoding.
	old, err := readText(path)
	if err != nil {
		return api.None{}, err
	}
	return api.None{}, replaceFile(path, []byte(strings.TrimPrefix(old+"\n"+fact, "\n")))
}

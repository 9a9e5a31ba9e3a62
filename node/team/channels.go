package team

import (
	"cmp"
	"context"
	"crypto/rand"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
)

const (
	generalChannel = "general"
	teamChannel    = "team"

	maxTitle, maxChoices = 200, 9
	pageSize, maxPage    = 50, 500
)

var (
	validName = regexp.MustCompile(`^[a-z][a-z0-9-]{0,23}$`)
	code      = regexp.MustCompile("(?s)```.*?```|`[^`\n]*`")
	// A tag starts a word. The second group is the rest of a path or an address.
	tag = regexp.MustCompile(`(?:^|[\s(\[*,])@(\pL[\pL\pN_-]*)([/.@][\pL\pN])?`)
)

// tags returns the names that a text tags outside code, in order.
func tags(text string) (names []string) {
	for _, match := range tag.FindAllStringSubmatch(code.ReplaceAllString(text, " "), -1) {
		if match[2] == "" {
			names = append(names, strings.ToLower(strings.TrimRight(match[1], "_-")))
		}
	}
	return names
}

// channel returns a channel's own name.
func (s *Service) channel(t teamRecord, typed string) (string, error) {
	name := cmp.Or(strings.ToLower(strings.TrimLeft(typed, "#@")), generalChannel)
	if _, isMember := t.member(name); isMember || name == generalChannel || name == teamChannel {
		return name, nil
	}
	if ticket, err := s.dir.ticket(t.ID, name); err == nil {
		return ticket.ID, nil
	}
	return generalChannel, api.Errorf(api.NotFound, "there is no channel %.40q", typed).
		WithHint("the channels are general, team, each member's name and each ticket's id")
}

// post stores every post that it can read. One that cannot be addressed wakes
// nobody, and is an error all the same.
func (s *Service) post(ctx context.Context, p api.NewPost) (api.Post, error) {
	t, by, err := s.resolve(ctx, p.TeamRef)
	if err != nil {
		return api.Post{}, err
	}
	post := api.Post{From: by.Name, Kind: cmp.Or(p.Kind, api.PostMessage), Text: p.Text}
	switch {
	case !slices.Contains([]api.PostKind{api.PostMessage, api.PostStatus, api.PostDone, api.PostQuestion}, post.Kind):
		return post, api.Errorf(api.Usage, "the kind %.40q is not message, status, done or question", p.Kind)
	case by == person && post.Kind == api.PostQuestion:
		return post, api.Errorf(api.Usage, "a question is for the person; ask a member with a message")
	case len(p.Choices) > maxChoices || len(p.Choices) > 0 && post.Kind != api.PostQuestion:
		return post, api.Errorf(api.Usage, "only a question has choices, and at most %d", maxChoices)
	}
	for _, choice := range p.Choices {
		post.Choices = append(post.Choices, api.Line(choice, maxTitle))
	}
	unknown, fault := s.address(t, p, &post)
	if fault != nil {
		post.Problem, post.To = fault.Error(), ""
	}
	if post, err = s.write(ctx, t, post); err != nil {
		return post, err
	}
	if fault != nil {
		kept := api.AsError(fault)
		kept.Message += fmt.Sprintf("; the post is kept in #%s as %s, and woke nobody", post.Channel, post.ID)
		return post, kept
	}
	if unknown != "" {
		post.Note = strings.TrimSuffix(fmt.Sprintf("@%s is not on the team; %s", unknown, post.Note), "; ")
	}
	return post, nil
}

// address sets a post's channel, thread and reader. It returns any later tag
// that names nobody.
func (s *Service) address(t teamRecord, p api.NewPost, post *api.Post) (unknown string, err error) {
	post.Channel, err = s.channel(t, p.Channel)
	if p.Thread != "" {
		var answered api.Post
		if answered, err = s.posts.get(t.ID, p.Thread); err == nil {
			post.Channel, post.Thread = answered.Channel, threadOf(answered)
		}
	}
	if err != nil || post.Kind != api.PostMessage {
		return "", err
	}
	for _, name := range tags(post.Text) {
		switch _, isMember := t.member(name); {
		case name == post.From, name == api.FromPerson:
		case isMember:
			post.To = cmp.Or(post.To, name)
		case post.To == "":
			return "", api.Errorf(api.NotFound, "@%.40s is not on the team", name).
				WithHint("the members are %s; put other words that start with @ in `backticks`", t.names())
		default:
			unknown = cmp.Or(unknown, api.Line(name, 40))
		}
	}
	if post.To == "" && post.From == api.FromPerson {
		post.To, err = s.listener(t, *post)
	}
	return unknown, err
}

// listener is whom the person speaks to when they tag nobody.
func (s *Service) listener(t teamRecord, post api.Post) (string, error) {
	likely := []string{post.Channel}
	if ticket, err := s.dir.ticket(t.ID, post.Channel); err == nil {
		likely = []string{ticket.With}
	}
	if post.Thread != "" {
		thread, err := s.posts.page(stretch{team: t.ID, thread: post.Thread, limit: pageSize})
		if err != nil {
			return "", err
		}
		for _, p := range thread.Items {
			likely = append(likely, p.To, p.From)
		}
	}
	for _, name := range slices.Backward(likely) {
		if _, isMember := t.member(name); isMember {
			return name, nil
		}
	}
	return t.first(api.Manager), nil
}

func checkText(what, text string) error {
	switch {
	case strings.TrimSpace(text) == "":
		return api.Errorf(api.Usage, "%s is empty", what)
	case len(text) > api.MaxPost:
		return api.Errorf(api.TooLarge, "%s is over the limit of %d KiB", what, api.MaxPost>>10).WithHint("put it in a file, and name the file")
	}
	return nil
}

// write stores a caller's post, and notes what keeps home from acting on it now.
func (s *Service) write(ctx context.Context, t teamRecord, post api.Post) (api.Post, error) {
	if err := checkText("the post", post.Text); err != nil {
		return post, err
	}
	post.Team, post.Text = t.ID, strings.TrimSpace(strings.TrimPrefix(post.Text, "\ufeff"))
	post, err := s.posts.add(post.From+"/"+cmp.Or(api.KeyOf(ctx), rand.Text()), post)
	switch home := s.Pool.Name(t.Home); {
	case err != nil:
	case !s.heeded(t, post):
		err = api.Errorf(api.Forbidden, "this machine has no control of %s, so the team will not act on the post, which is kept as %s", home, post.ID)
	case !t.Up:
		post.Note = "the team is down, and gets this after `hesperctl team up`"
	case !s.Pool.Online(t.Home):
		post.Note = home + " is unreachable, and gets this when it is back"
	}
	return post, err
}

func (s *Service) heeded(t teamRecord, p api.Post) bool {
	return p.Machine == t.Home || s.Pool.Controls(p.Machine, t.Home)
}

// judged marks the posts of machines without control, and keeps them from members.
func (s *Service) judged(t teamRecord, reader api.TeamMember, posts []api.Post) []api.Post {
	if reader != person {
		return slices.DeleteFunc(posts, func(p api.Post) bool { return !s.heeded(t, p) })
	}
	for i, p := range posts {
		if !s.heeded(t, p) {
			posts[i].Problem = fmt.Sprintf("written on %s, which has no control of %s", s.Pool.Name(p.Machine), s.Pool.Name(t.Home))
		}
	}
	return posts
}

func (s *Service) stretch(t teamRecord, p api.ReadChannel) (of stretch, err error) {
	of = stretch{team: t.ID, limit: cmp.Or(p.Limit, pageSize)}
	if p.Limit < 0 || p.Limit > maxPage {
		return of, api.Errorf(api.Usage, "the limit is from 1 to %d", maxPage)
	}
	if p.Before != "" {
		if of.before, err = s.posts.get(t.ID, p.Before); err != nil {
			return of, err
		}
	}
	if p.Thread == "" {
		of.channel, err = s.channel(t, p.Channel)
		return of, err
	}
	post, err := s.posts.get(t.ID, p.Thread)
	of.thread = threadOf(post)
	return of, err
}

func (s *Service) read(ctx context.Context, p api.ReadChannel) (api.Posts, error) {
	t, by, err := s.resolve(ctx, p.TeamRef)
	if err != nil {
		return api.Posts{}, err
	}
	of, err := s.stretch(t, p)
	if err != nil {
		return api.Posts{}, err
	}
	page, err := s.posts.page(of)
	page.Items = s.judged(t, by, page.Items)
	return page, err
}

func (s *Service) followChannel(ctx context.Context, p api.ReadChannel, emit func(api.Posts) error) error {
	t, by, err := s.resolve(ctx, p.TeamRef)
	if err != nil {
		return err
	}
	of, err := s.stretch(t, p)
	if err != nil {
		return err
	}
	row, err := s.posts.end()
	if err != nil {
		return err
	}
	first, err := s.read(ctx, p)
	if err == nil {
		err = emit(first)
	}
	if err != nil {
		return err
	}
	return s.posts.arrived.Until(ctx, func() (bool, error) {
		end, err := s.posts.end()
		for err == nil {
			var posts []api.Post
			if posts, row, err = s.posts.since(of, row); len(posts) == 0 {
				break
			}
			posts = slices.DeleteFunc(posts, func(p api.Post) bool {
				return slices.ContainsFunc(first.Items, func(shown api.Post) bool { return shown.ID == p.ID })
			})
			err = emit(api.Posts{Items: s.judged(t, by, posts)})
		}
		row = max(row, end) // other channels' posts are looked through only once
		return false, err
	})
}

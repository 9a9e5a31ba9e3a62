package review

import (
	"context"
	"fmt"
	"path"
	"slices"
	"strings"

	"hesper/node/api"
	"hesper/node/outbox"
	"hesper/node/review/diff"
	"hesper/node/workspace"
)

const maxNotes = 500

func (r *Reviewer) sendBack(ctx context.Context, p api.SendBack) (api.Send, error) {
	record, err := r.record(p.ID())
	switch {
	case err != nil:
		return api.Send{}, err
	case record.Kind == api.Shell:
		return api.Send{}, api.Errorf(api.Usage, "%s is a shell, which would run the notes as commands", record.Name)
	case len(p.Notes) == 0 && strings.TrimSpace(p.Message) == "":
		return api.Send{}, api.Errorf(api.Usage, "there is no note or message to send")
	case len(p.Notes) > maxNotes:
		return api.Send{}, api.Errorf(api.TooLarge, "%d notes are over the limit of %d", len(p.Notes), maxNotes)
	}
	text, err := r.letter(ctx, p)
	if err != nil {
		return api.Send{}, err
	}
	message := outbox.Message{Text: text, AfterTurn: true}
	if key := api.KeyOf(ctx); key != "" {
		message.Key = "review/" + key
	}
	return r.Outbox.SendAndWatch(ctx, p.ID(), message, false)
}

// letter is the prompt that carries notes, each with the line that it is about.
func (r *Reviewer) letter(ctx context.Context, p api.SendBack) (string, error) {
	defer r.lock(p.ID())()
	v, err := r.unchanged(ctx, p.Reviewed)
	if err != nil {
		return "", err
	}
	parts := []string{"Your changes have been reviewed. Please address the following."}
	if message := strings.TrimSpace(p.Message); message != "" {
		parts = append(parts, message)
	}
	for _, note := range p.Notes {
		note.Path = path.Clean(note.Path)
		line, removed, err := v.lineOf(ctx, note)
		if err != nil {
			return "", err
		}
		place := fmt.Sprintf("%s:%d", api.Line(note.Path, 1000), note.Line)
		if removed {
			place += " (a line that you removed)"
		}
		parts = append(parts, fmt.Sprintf("%s\n> %s\n%s", place, api.Line(line, 200), strings.TrimSpace(note.Text)))
	}
	text := strings.Join(parts, "\n\n")
	return text, api.CheckText(text)
}

func (v *view) lineOf(ctx context.Context, note api.LineNote) (line string, removed bool, err error) {
	if strings.TrimSpace(note.Text) == "" {
		return "", false, api.Errorf(api.Usage, "the note on %.200s:%d has no text", note.Path, note.Line)
	}
	o, err := v.repo.At(ctx, v.current, note.Path)
	if err != nil {
		return "", false, err
	}
	if removed = note.Old || o.Absent(); removed {
		o = workspace.Object{}
		if i := slices.IndexFunc(v.files, func(f diff.File) bool { return f.Path == note.Path }); i >= 0 {
			o = v.files[i].Old
		}
	}
	if o.Absent() || o.Submodule() {
		return "", false, api.Errorf(api.NotFound, "there is no file %.200q", note.Path).WithHint("paths start at the top of the repository, as in the diff")
	}
	content, err := v.repo.Content(ctx, o)
	if err != nil {
		return "", false, err
	}
	count := 0
	for line := range strings.Lines(content) {
		if count++; count == note.Line {
			return line, removed, nil
		}
	}
	return "", false, api.Errorf(api.NotFound, "%s has no line %d, but %d in all", note.Path, note.Line, count)
}

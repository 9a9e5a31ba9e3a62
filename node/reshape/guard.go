package reshape

import (
	"context"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"hesper/node/agent"
	"hesper/node/api"
)

// approvalWaits is shorter than the time that the CLIs give a hook, so that
// running out of it refuses the write.
const approvalWaits = 8 * time.Minute

// protected is the code that answers requests, pairs machines or holds the
// token, and what loads it. Case is folded, as on a Mac's disk.
func protected(name string) bool {
	name = strings.ToLower(name)
	return strings.HasPrefix(name, "trusted") || strings.HasPrefix(name, "static/") || name == "main.tsx"
}

// blocked is what lies outside the repository, its git internals, the CLIs' own
// settings, which are hidden files too, and what looks like a secret.
func blocked(name string) bool {
	base := strings.ToLower(path.Base(name))
	return !filepath.IsLocal(name) || name != "." && hidden(name) || strings.HasPrefix(base, "id_") || strings.HasPrefix(base, "opencode.json") ||
		slices.Contains([]string{".pem", ".key", ".p12", ".env"}, path.Ext(base))
}

// within names a path from the root, after resolving the links in as much of it as exists.
func within(root, name string) string {
	if !filepath.IsAbs(name) {
		name = root + "/" + name
	}
	if slices.Contains(strings.Split(name, "/"), "..") || strings.Contains(name, "/~") {
		return ".."
	}
	rest := ""
	for name = filepath.Clean(name); ; name, rest = filepath.Dir(name), filepath.Join(filepath.Base(name), rest) {
		if _, err := os.Lstat(name); err == nil {
			break
		}
	}
	resolved, err := filepath.EvalSymlinks(name)
	if err == nil {
		name, err = filepath.Rel(root, filepath.Join(resolved, rest))
	}
	if err != nil {
		return ".."
	}
	return name
}

func (w *Wall) guard(ctx context.Context, use api.WallToolUse) (api.None, error) {
	editor, err := w.editor(ctx)
	if err != nil {
		return api.None{}, err
	}
	root, err := filepath.EvalSymlinks(w.dir)
	if err != nil {
		return api.None{}, err
	}
	var names []string
	for _, asked := range use.Paths {
		name := within(root, asked)
		if names = append(names, name); blocked(name) {
			return api.None{}, api.Errorf(api.Forbidden, "%s is outside the wall's source, hidden or secret", asked)
		}
	}
	if !use.Writes {
		return api.None{}, nil
	}
	if slices.ContainsFunc(names, protected) {
		if err := w.ask(ctx, editor, strings.Join(names, ", "), use.Detail); err != nil {
			return api.None{}, err
		}
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.touched[editor.ID] = append(w.touched[editor.ID], names...)
	return api.None{}, nil
}

func (w *Wall) editor(ctx context.Context) (agent.Record, error) {
	r, _ := w.Starter.Host.Get(api.CallerOf(ctx).Agent)
	if !IsEditor(r.Agent) {
		return r, api.Errorf(api.Forbidden, "only an agent that `hesperctl wall edit` started may do this")
	}
	return r, nil
}

// ask has the person approve one write.
func (w *Wall) ask(ctx context.Context, editor agent.Record, files, detail string) error {
	id, answers := agent.NewID(), make(chan api.Decision, 1)
	w.Notices.Raise(api.Notice{ID: id, Name: editor.Name, Link: "agent?agent=" + string(editor.ID), Attention: api.Attention{
		ID: string(id), Kind: api.Approval, Title: "Change the wall's protected code: " + files, Detail: detail, Choices: []string{},
	}}, func(_ context.Context, a api.Answer) error { answers <- a.Decision; return nil })
	defer w.Notices.Withdraw(id)
	select {
	case decision := <-answers:
		if decision == api.Allow {
			return nil
		}
	case <-ctx.Done():
	case <-time.After(approvalWaits):
	}
	return api.Errorf(api.Forbidden, "%s is protected, and the person did not approve this write", files)
}

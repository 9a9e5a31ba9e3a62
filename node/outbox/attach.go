package outbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"hesper/node/api"
	"hesper/node/driver"
)

// Transfers is what attaching needs of the pool.
type Transfers interface {
	Send(ctx context.Context, to api.MachineID, path string, progress func(done, total int64)) (api.Blob, error)
	Take(from api.MachineID, blob api.Blob) (string, error)
}

// Attachments keeps the files that were given to agents, each until its agent is gone.
type Attachments struct {
	Dir    string
	Box    *Box
	Pool   Transfers
	Router *api.Router
}

// Serve registers the operations on attachments.
func (a *Attachments) Serve() {
	api.AgentsAttach.Handle(a.Router, a.attach)
	api.AgentsAttachCopy.Handle(a.Router, a.keep)
}

// Folder is where an agent's files are.
func (a *Attachments) Folder(id api.AgentID) string { return filepath.Join(a.Dir, string(id)) }

// Forget removes an agent's files.
func (a *Attachments) Forget(id api.AgentID) error { return os.RemoveAll(a.Folder(id)) }

func (a *Attachments) attach(ctx context.Context, p api.AttachFiles) ([]api.Attachment, error) {
	if len(p.Paths) == 0 {
		return nil, api.Errorf(api.Usage, "there are no files to attach")
	}
	for _, path := range p.Paths {
		if err := checkFile(path); err != nil {
			return nil, err
		}
	}
	_, machine, err := a.Router.Agents.Locate(p.Agent, "")
	if err != nil {
		return nil, err
	}
	var attached []api.Attachment
	for _, path := range p.Paths {
		name := filepath.Base(path)
		blob, err := a.Pool.Send(ctx, machine, path, func(done, total int64) {
			api.Progress(ctx, api.Step{Text: "copying " + name, Done: done, Total: total})
		})
		if err != nil {
			return nil, fmt.Errorf("copy %s: %w", path, err)
		}
		one, err := api.AgentsAttachCopy.Call(ctx, a.Router, api.AttachCopy{Target: p.Target, Name: name, Blob: blob})
		if err != nil {
			return nil, fmt.Errorf("attach %s: %w", name, err)
		}
		attached = append(attached, one)
	}
	return attached, nil
}

func checkFile(path string) error {
	switch info, err := os.Stat(path); {
	case !filepath.IsAbs(path):
		return api.Errorf(api.Usage, "%s is not an absolute path", path)
	case errors.Is(err, fs.ErrNotExist):
		return api.Errorf(api.NotFound, "there is no file %s", path)
	case err != nil:
		return err
	case !info.Mode().IsRegular():
		return api.Errorf(api.Usage, "%s is not a file", path)
	case info.Size() > api.MaxAttachment:
		return api.Errorf(api.TooLarge, "%s is over the limit of %d MB for an attached file", path, api.MaxAttachment/1_000_000)
	}
	return nil
}

var (
	oddInName = regexp.MustCompile(`[^\pL\pN._-]+`)
	oddInPath = regexp.MustCompile(`[^\pL\pN._/-]`)
)

func (a *Attachments) keep(ctx context.Context, p api.AttachCopy) (api.Attachment, error) {
	spooled, err := a.Pool.Take(api.CallerOf(ctx).Machine, p.Blob)
	if err != nil {
		return api.Attachment{}, err
	}
	defer os.Remove(spooled)
	if err := checkFile(spooled); err != nil {
		return api.Attachment{}, err
	}
	// The end of a name holds its extension, by which CLIs know an image.
	name := oddInName.ReplaceAllString(p.Name, "_")
	if name = strings.ToValidUTF8(name[max(0, len(name)-200):], ""); strings.Trim(name, ".") == "" {
		name = "file"
	}
	file := filepath.Join(strings.ToLower(rand.Text()[:6]), name)
	one := api.Attachment{Path: filepath.Join(a.Folder(p.ID()), file)}
	dir := filepath.Dir(one.Path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return api.Attachment{}, err
	}
	if err = os.Rename(spooled, one.Path); err == nil {
		one.Send, err = a.Box.SendAndWatch(ctx, p.ID(), Message{Text: pasted(one.Path), File: file, NoSubmit: true, Command: true}, false)
	}
	if err != nil {
		_ = os.RemoveAll(dir)
	}
	return one, err
}

// pasted is a path as a terminal pastes it for a dropped file.
func pasted(path string) string {
	if oddInPath.MatchString(path) {
		path = driver.Quote(path)
	}
	return path + " "
}

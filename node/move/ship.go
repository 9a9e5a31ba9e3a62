package move

import (
	"archive/zip"
	"bufio"
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/event"
	"hesper/node/workspace"
)

// inlineLimit is the largest archive that rides in the call itself, which
// saves a stream and its round trips.
const inlineLimit = 128 << 10

// firstWritePatience is how long after a turn a running CLI gets to create its transcript.
const firstWritePatience = 10 * time.Second

// shipper sends one shipment, each round only what changed since the last.
type shipper struct {
	*base
	shipment
	to   api.MachineID
	repo workspace.Repo
	// owner is the agent under which checkpoints are kept here.
	owner api.AgentID

	rounds  int
	shipped workspace.Checkpoint
	export  mirror
	sent    int64
}

// newShipper describes an agent's work for another machine.
func (b *base) newShipper(ctx context.Context, why purpose, r agent.Record, to api.MachineID) (*shipper, error) {
	repo, err := b.Checkpoints.Open(ctx, r.Dir)
	if err != nil {
		return nil, err
	}
	s := &shipper{base: b, to: to, repo: repo, owner: r.ID, shipment: shipment{
		ID: rand.Text(), Purpose: why, Agent: r.ID, Name: r.Name, Kind: r.Kind, Profile: r.Profile, Unattended: r.Unattended,
		Project: api.ProjectHint{Name: r.Project}, Home: b.isHome(repo.Root), Alias: b.travelOf(r).Alias,
	}}
	if p, ok := b.Projects.Get(r.ProjectID); ok && !s.Home {
		s.Project = b.Projects.Hint(p)
	}
	s.Subdir, _ = filepath.Rel(repo.Root, r.Dir)
	return s, nil
}

func (s *shipper) close() {
	if s.export != "" {
		_ = os.RemoveAll(string(s.export))
	}
}

func (s *shipper) check(ctx context.Context) (checkReply, error) {
	reply, err := opCheck.Call(ctx, s.Router, checkCall{api.At(s.to), s.shipment})
	if err != nil && api.CodeOf(err) != api.Unavailable {
		err = fmt.Errorf("on %s: %w", s.Pool.Name(s.to), err)
	}
	return reply, err
}

// round ships the files, and the conversation of r if it has one.
func (s *shipper) round(ctx context.Context, r agent.Record, last *lastRound) error {
	var exporting errgroup.Group
	exporting.Go(func() error { return s.exportConversation(ctx, r) })
	offer, taken, err := s.offer(ctx)
	var reply offerReply
	if err == nil {
		reply, err = opOffer.Call(ctx, s.Router, offerCall{api.At(s.to), s.shipment, s.rounds, offer})
	}
	if err := cmp.Or(err, exporting.Wait()); err != nil {
		return err
	}
	reached("offered")
	delivery := deliverCall{On: api.At(s.to), ID: s.ID, Last: last}
	if err := s.load(ctx, &delivery, offer, reply); err != nil {
		return err
	}
	if _, err := opDeliver.Call(ctx, s.Router, delivery); err != nil {
		return err
	}
	s.rounds, s.shipped = s.rounds+1, taken
	return nil
}

// offer takes a checkpoint. It offers nothing if that is as in the last round.
func (s *shipper) offer(ctx context.Context) (*workspace.Offer, workspace.Checkpoint, error) {
	if s.Home {
		return nil, workspace.Checkpoint{}, nil
	}
	reason := forMove
	if s.Purpose == toStandBy {
		reason = forStandby
	}
	_, taken, err := s.Checkpoints.take(ctx, s.owner, s.repo, reason, workspace.Options{Included: true, Limit: s.transferLimit()})
	if err == nil && (s.Purpose == toMove || s.Purpose == toFork) {
		err = s.checkFinished(ctx, taken)
	}
	if err != nil || s.rounds > 0 && taken.Same(s.shipped) {
		return nil, s.shipped, err
	}
	if s.Purpose == toBring {
		offer, err := s.repo.Offer(ctx, taken, "refs/heads", "refs/tags")
		return &offer, taken, err
	}
	marks := []string{workspace.Ref(baselineLabel(s.owner)), workspace.Ref(workspace.AcceptedLabel(s.owner))}
	offer, err := s.repo.Offer(ctx, taken, marks...)
	if err != nil {
		return nil, taken, err
	}
	// A twin's review starts where the original's does.
	if refs := offer.Parts[0].Refs; s.Agent != s.owner {
		if baseline, ok := refs[marks[0]]; ok {
			refs[workspace.Ref(baselineLabel(s.Agent))] = baseline
		}
		delete(refs, marks[0])
		delete(refs, marks[1])
	}
	return &offer, taken, nil
}

// checkFinished refuses a state that git could not continue on another machine.
func (s *shipper) checkFinished(ctx context.Context, taken workspace.Checkpoint) error {
	trees := []workspace.Repo{s.repo}
	for path := range taken.Nested {
		inner, err := workspace.Find(ctx, filepath.Join(s.repo.Root, string(path)))
		if err != nil {
			return err
		}
		trees = append(trees, inner)
	}
	for _, tree := range trees {
		if operation := tree.Unfinished(); operation != "" {
			return api.Errorf(api.Busy, "a %s is in progress in %s", operation, tree.Root).WithHint("finish or abort it, then move again")
		}
	}
	if len(taken.Conflicted) > 0 {
		return api.Errorf(api.Busy, "%s has a merge conflict in %s", s.repo.Root, taken.Conflicted[0]).WithHint("resolve it, then move again")
	}
	return nil
}

func (s *shipper) exportConversation(ctx context.Context, r agent.Record) (err error) {
	s.close()
	if s.export = ""; r.ID == "" {
		return nil
	}
	if s.export, err = s.newMirror(); err != nil {
		return err
	}
	if r.Session != "" {
		if err := s.exportTranscript(ctx, r); err != nil {
			return err
		}
	}
	return mirror(s.Attachments.Folder(r.ID)).linkInto(string(s.export.attachments()))
}

func (s *shipper) exportTranscript(ctx context.Context, r agent.Record) error {
	porter, place, err := s.porter(ctx, r)
	if err != nil {
		return err
	}
	for {
		switch err := porter.Export(ctx, place, r.Session, string(s.export)); {
		case !errors.Is(err, fs.ErrNotExist):
			return err
		case !r.Used: // one that has had no prompt yet is not on disk
			return nil
		case !r.Live() || time.Since(r.Since) > firstWritePatience:
			return err
		}
		if !event.Pause(ctx, retryPause) {
			return ctx.Err()
		}
	}
}

func (b *base) newMirror() (mirror, error) {
	dir := b.path("conversations", rand.Text())
	return mirror(dir), os.MkdirAll(dir, 0o700)
}

// leftMirror is an agent's conversation as it was when it left this machine.
func (b *base) leftMirror(id api.AgentID) mirror { return mirror(b.path("conversations", string(id))) }

// load puts what the target lacks in a delivery, or sends it ahead of that.
func (s *shipper) load(ctx context.Context, delivery *deliverCall, offer *workspace.Offer, reply offerReply) error {
	if err := os.MkdirAll(s.path("conversations"), 0o700); err != nil {
		return err
	}
	file, err := os.CreateTemp(s.path("conversations"), "archive")
	if err != nil {
		return err
	}
	defer os.Remove(file.Name())
	defer file.Close()
	buffered := bufio.NewWriterSize(file, inlineLimit)
	out := &boundedWriter{Writer: buffered, limit: s.transferLimit()}
	archive := zip.NewWriter(out)
	if offer != nil {
		err = s.repo.Pack(ctx, archive, *offer, reply.Lacks)
	}
	if err == nil && s.export != "" {
		delivery.Conversation, err = s.export.pack(archive, reply.Outlines)
	}
	err = errors.Join(err, archive.Close(), buffered.Flush())
	name := s.Pool.Name(s.to)
	switch {
	case out.size > out.limit:
		return api.Errorf(api.TooLarge, "what %s lacks is larger than maxTransferMB (%d)", name, out.limit>>20).
			WithHint("clone the project there, or raise the limit in settings.json on both machines")
	case err != nil:
		return err
	case uint64(out.size)*3 > reply.Free: // the archive, git's copy and the files
		return api.Errorf(api.Failed, "%s has no space: %d MB are free, and this needs about %d", name, reply.Free>>20, 1+out.size*3>>20)
	}
	if s.sent += out.size; out.size <= inlineLimit {
		delivery.Inline, err = os.ReadFile(file.Name())
		return err
	}
	delivery.Blob, err = s.Pool.Send(ctx, s.to, file.Name(), func(done, total int64) {
		api.Progress(ctx, api.Step{Text: fmt.Sprintf("sending %.1f MB to %s", float64(total)/(1<<20), name), Done: done, Total: total})
	})
	return err
}

// boundedWriter fails as soon as its limit is passed.
type boundedWriter struct {
	io.Writer
	size, limit int64
}

func (w *boundedWriter) Write(p []byte) (int, error) {
	if w.size += int64(len(p)); w.size > w.limit {
		return 0, workspace.ErrTooLarge
	}
	return w.Writer.Write(p)
}

// leftBehind names what a plain folder holds that did not travel. In a
// repository that is no news: it is what git ignores.
func (s *shipper) leftBehind(ctx context.Context) []string {
	if s.Home {
		return []string{"it works in the home folder, so no files went along"}
	} else if !s.repo.Plain {
		return nil
	}
	ignored, _ := s.repo.Ignored(ctx)
	if len(ignored) == 0 {
		return nil
	}
	return []string{"build output and ignored files stayed behind: " + api.Line(strings.Join(ignored, ", "), 300)}
}

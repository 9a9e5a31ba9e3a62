package workspace

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"
)

// ErrTooLarge says that uncommitted files exceed Options.Limit.
var ErrTooLarge = errors.New("too large")

// errShrunk says that a file got shorter while it was read.
var errShrunk = errors.New("changed while it was being read")

// Options say what a checkpoint holds.
type Options struct {
	// Included adds the .worktreeinclude files, at the cost of a walk through
	// the ignored folders.
	Included bool
	// Limit bounds the bytes read in each repository. Zero is no limit.
	Limit int64
	// Partial leaves out the largest files to stay within Limit, instead of failing.
	Partial bool
}

// Checkpoint stores the working tree's state under a label such as "a7f3k2/1",
// replacing any checkpoint that had it. A higher number marks a later checkpoint.
func (r Repo) Checkpoint(ctx context.Context, label string, options Options) (c Checkpoint, err error) {
	for range 3 {
		var s status
		if s, err = r.status(ctx); err == nil {
			c, err = r.capture(ctx, s, label, options)
		}
		if !errors.Is(err, errShrunk) {
			break
		}
	}
	return c, err
}

func (r Repo) capture(ctx context.Context, s status, label string, options Options) (Checkpoint, error) {
	w := &capture{repo: r, ref: Ref(label), status: s}
	w.Details = Details{Version: checkpointVersion, Head: s.head, Branch: Path(s.branch), Assumed: paths(s.assumed), Skipped: paths(s.skipped)}
	if r.Plain {
		w.Branch = ""
	}
	if err := w.captureInner(ctx, label, options); err != nil {
		return Checkpoint{}, err
	}
	if options.Included {
		if err := w.storeIncluded(ctx); err != nil {
			return Checkpoint{}, err
		}
	}
	if err := w.applyLimit(options); err != nil {
		return Checkpoint{}, err
	}
	err := w.store(ctx)
	return w.Checkpoint, err
}

// capture writes one checkpoint through a single `git fast-import`, which
// neither reads nor writes an index.
type capture struct {
	Checkpoint
	repo   Repo
	ref    string
	status status
	omit   map[string]bool
	out    *bufio.Writer
}

func (w *capture) captureInner(ctx context.Context, label string, options Options) error {
	options.Included = false
	for _, path := range w.status.repos {
		repo, ok, err := w.repo.nested(ctx, path)
		if err != nil {
			return err
		} else if !ok {
			continue
		}
		inner, err := repo.Checkpoint(ctx, label, options)
		if err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
		put(&w.Nested, Path(path), inner.ID)
		put(&w.inner, Path(path), inner)
	}
	return nil
}

func (w *capture) storeIncluded(ctx context.Context) error {
	included, err := w.repo.included(ctx)
	if err != nil || len(included) == 0 {
		return err
	}
	out, err := w.fastImport(ctx, func() error {
		for _, path := range included {
			err := w.withFile(path, func(f file) error {
				w.Included = append(w.Included, Included{Path: Path(path), Mode: f.mode})
				fmt.Fprint(w.out, "blob\nmark :1\n")
				defer fmt.Fprint(w.out, "get-mark :1\n")
				return w.data(path, f)
			})
			if err != nil && !errors.Is(err, fs.ErrNotExist) {
				return err
			}
		}
		return nil
	})
	for i, id := range strings.Fields(out) {
		w.Included[i].Blob = id
	}
	return err
}

func (w *capture) applyLimit(options Options) error {
	if options.Limit == 0 {
		return nil
	}
	sizes := map[string]int64{}
	var total int64
	for _, path := range w.status.toRead() {
		if info, err := os.Lstat(filepath.Join(w.repo.Root, path)); err == nil {
			sizes[path] = info.Size()
			total += info.Size()
		}
	}
	if total <= options.Limit {
		return nil
	}
	largest := slices.SortedFunc(maps.Keys(sizes), func(a, b string) int { return cmp.Or(cmp.Compare(sizes[b], sizes[a]), cmp.Compare(a, b)) })
	if !options.Partial {
		return fmt.Errorf("the uncommitted files are %w: %d MB against a limit of %d MB, and the largest is %s", ErrTooLarge, (total+1<<20-1)>>20, options.Limit>>20, largest[0])
	}
	for ; total > options.Limit; largest = largest[1:] {
		total -= sizes[largest[0]]
		put(&w.omit, largest[0], true)
		w.Omitted = append(w.Omitted, Path(largest[0]))
	}
	return nil
}

func (w *capture) store(ctx context.Context) error {
	out, err := w.fastImport(ctx, w.commits)
	if err != nil {
		return err
	}
	// Two lines of "040000 tree ID", then the commit's id.
	answers := strings.Fields(out)
	if len(answers) != 7 {
		return fmt.Errorf("git fast-import: cannot read %q", out)
	}
	w.Staged, w.Files, w.ID = answers[2], answers[5], answers[6]
	return nil
}

// commits describes the three commits. In each, deletions come first, because
// deleting a path also deletes a folder that has taken its place.
func (w *capture) commits() error {
	fmt.Fprintf(w.out, "reset %s\n", w.ref)
	w.commit("Checkpoint: staged changes\n")
	if w.Head != "" {
		fmt.Fprintf(w.out, "from %s\n", w.Head)
	}
	for _, c := range w.status.changes {
		if c.staged && c.indexMode == modeAbsent {
			fmt.Fprintf(w.out, "D %s\n", quoted(c.path))
		}
	}
	for _, c := range w.status.changes {
		if c.staged && c.indexMode != modeAbsent {
			fmt.Fprintf(w.out, "M %s %s %s\n", c.indexMode, c.indexID, quoted(c.path))
		}
	}
	fmt.Fprint(w.out, "\nls :1 \"\"\n")

	w.commit("Checkpoint: unstaged changes\n")
	for _, c := range w.status.changes {
		if c.intended {
			w.Intended = append(w.Intended, Path(c.path))
		} else if c.conflicted {
			w.Conflicted = append(w.Conflicted, Path(c.path))
		}
		if c.unstaged && (c.diskMode == modeAbsent || c.diskMode == modeGitlink && c.indexMode != modeGitlink) {
			fmt.Fprintf(w.out, "D %s\n", quoted(c.path))
		}
	}
	if err := w.files(w.status.tracked()); err != nil {
		return err
	}

	// The message comes before a commit's files, and needs their permissions.
	for _, c := range w.status.changes {
		if c.staged && !c.unstaged && c.diskMode != modeAbsent {
			w.notePerm(c.path)
		}
	}
	for _, path := range w.status.untracked {
		w.notePerm(path)
	}
	w.commit(w.message())
	err := w.files(w.status.untracked)
	fmt.Fprint(w.out, "\nls :1 \"\"\nget-mark :1\n")
	return err
}

// commit is dated to the hour, so that an unchanged tree mostly adds no objects.
// A fixed date would make git walk the whole history to compare two commits.
func (w *capture) commit(message string) {
	fmt.Fprintf(w.out, "commit %s\nmark :1\ncommitter %s <%s> %d +0000\ndata %d\n%s\n",
		w.ref, authorName, authorEmail, time.Now().Truncate(time.Hour).Unix(), len(message), message)
}

func (w *capture) files(paths []string) error {
	for _, path := range paths {
		if w.omit[path] {
			continue
		}
		err := w.withFile(path, func(f file) error {
			fmt.Fprintf(w.out, "M %s inline %s\n", f.mode, quoted(path))
			return w.data(path, f)
		})
		if errors.Is(err, fs.ErrNotExist) {
			fmt.Fprintf(w.out, "D %s\n", quoted(path))
		} else if err != nil {
			return err
		}
	}
	return nil
}

func (w *capture) withFile(path string, use func(file) error) error {
	f, err := openFile(filepath.Join(w.repo.Root, path))
	if err != nil {
		return err
	}
	defer f.Close()
	w.setPerm(path, f.perm)
	return use(f)
}

func (w *capture) notePerm(path string) {
	if info, err := os.Lstat(filepath.Join(w.repo.Root, path)); err == nil && info.Mode().IsRegular() {
		w.setPerm(path, info.Mode().Perm())
	}
}

func (w *capture) setPerm(path string, perm fs.FileMode) {
	if perm != 0 && perm != usualPerm(modeFile) && perm != usualPerm(modeProgram) {
		put(&w.Perms, Path(path), perm)
	}
}

func (w *capture) data(path string, f file) error {
	fmt.Fprintf(w.out, "data %d\n", f.size)
	if _, err := io.CopyN(w.out, f, f.size); errors.Is(err, io.EOF) {
		return fmt.Errorf("%s %w", path, errShrunk)
	} else if err != nil {
		return err
	}
	return w.out.WriteByte('\n')
}

// fastImport feeds git what write puts in w.out, and returns git's answers.
func (w *capture) fastImport(ctx context.Context, write func() error) (string, error) {
	input, feed, err := os.Pipe()
	if err != nil {
		return "", err
	}
	defer feed.Close()
	// Stopping git with a signal, and not with the end of its input, spares
	// the repository a crash report.
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	w.out = bufio.NewWriterSize(feed, 64<<10)
	var writer sync.WaitGroup
	writer.Go(func() {
		err := write()
		if err == nil {
			fmt.Fprint(w.out, "done\n")
			err = w.out.Flush()
		}
		if err != nil && !errors.Is(err, syscall.EPIPE) {
			stop(err)
		}
	})
	out, err := w.repo.run(ctx, call{
		args:   []string{"fast-import", "--quiet", "--force", "--done", "--depth=0"},
		config: []string{"pack.compression=1", "core.ignoreCase=false"},
		// Otherwise glibc returns zlib's buffers to the system after every object.
		env:   []string{"MALLOC_TOP_PAD_=2097152"},
		stdin: input,
	})
	input.Close()
	writer.Wait()
	return out, err
}

var quoter = strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`)

func quoted(path string) string { return `"` + quoter.Replace(path) + `"` }

func paths(names []string) (converted []Path) {
	for _, name := range names {
		converted = append(converted, Path(name))
	}
	return converted
}

// put leaves a map nil until it has an entry, as it is after decoding.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

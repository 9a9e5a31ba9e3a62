package workspace

import (
	"archive/zip"
	"context"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
)

// A checkpoint travels in four steps: the source makes an Offer, the target
// says what it Lacks, the source Packs that and the target Unpacks it.

// Offer describes a checkpoint. The first part is the repository itself, and
// the others are the repositories inside it.
type Offer struct {
	Plain bool   `json:"plain,omitempty"`
	Parts []Part `json:"parts"`
}

// Part is one repository's share of an Offer.
type Part struct {
	Path       Path   `json:"path,omitempty"`
	Checkpoint string `json:"checkpoint"`
	// Known are commits that the target may have too, the most useful first.
	Known []string `json:"known,omitempty"`
	// Blobs and LFS are objects that the commits do not lead to.
	Blobs []string `json:"blobs,omitempty"`
	LFS   []string `json:"lfs,omitempty"`
	// Shallow are the commits whose parents the source lacks.
	Shallow []string `json:"shallow,omitempty"`
	Remotes []Remote `json:"remotes,omitempty"`
	// Refs travel along. Only Hesper's own replace a ref that the target has.
	Refs map[string]string `json:"refs,omitempty"`
	// Upstream is the remote and the ref that the checked-out branch follows.
	Upstream [2]string `json:"upstream,omitzero"`
}

// Lack is the target's answer to one Part.
type Lack struct {
	// Have are commits that the target has, with their history.
	Have    []string `json:"have,omitempty"`
	Shallow []string `json:"shallow,omitempty"`
	// Objects and LFS are what it needs.
	Objects []string `json:"objects,omitempty"`
	LFS     []string `json:"lfs,omitempty"`
}

// Offer describes c, a checkpoint of this working tree. Extra refs, such as
// Ref(label) or "refs/tags", travel with it.
func (r Repo) Offer(ctx context.Context, c Checkpoint, extra ...string) (Offer, error) {
	parts, err := r.parts(ctx, "", c, extra)
	return Offer{Plain: r.Plain, Parts: parts}, err
}

func (r Repo) parts(ctx context.Context, path Path, c Checkpoint, extra []string) ([]Part, error) {
	p, err := r.part(ctx, c, extra)
	if err != nil {
		return nil, err
	}
	p.Path = path
	parts := []Part{p}
	for _, name := range slices.Sorted(maps.Keys(c.Nested)) {
		repo, ok, err := r.nested(ctx, string(name))
		if err != nil {
			return nil, err
		}
		inner, loaded := c.inner[name]
		if !ok || !loaded {
			return nil, fmt.Errorf("%s: %w", name, ErrNoCheckpoint)
		}
		more, err := repo.parts(ctx, Path(filepath.Join(string(path), string(name))), inner, nil)
		if err != nil {
			return nil, err
		}
		parts = append(parts, more...)
	}
	return parts, nil
}

func (r Repo) part(ctx context.Context, c Checkpoint, extra []string) (p Part, err error) {
	p = Part{Checkpoint: c.ID, Shallow: r.shallow()}
	for _, file := range c.Included {
		p.Blobs = append(p.Blobs, file.Blob)
	}
	if p.Known, err = r.landmarks(ctx, c); err != nil {
		return p, err
	}
	if p.LFS, err = r.lfsObjects(ctx, c.ID); err != nil {
		return p, err
	}
	if p.Remotes, err = r.remotes(ctx); err != nil {
		return p, err
	}
	if c.Branch != "" && len(p.Remotes) > 0 {
		out, err := r.Git(ctx, "for-each-ref", "--count=1", "--format=%(upstream) %(upstream:remotename) %(upstream:remoteref)", "refs/heads/"+string(c.Branch))
		if err != nil {
			return p, err
		}
		if f := strings.Fields(out); len(f) == 3 && f[1] != "." {
			extra, p.Upstream = append(slices.Clip(extra), f[0]), [2]string(f[1:])
		}
	}
	if len(extra) > 0 {
		out, err := r.Git(ctx, append([]string{"for-each-ref", "--count=5000", "--format=%(refname) %(objectname) %(symref)"}, extra...)...)
		if err != nil {
			return p, err
		}
		for line := range strings.Lines(out) {
			if f := strings.Fields(line); len(f) == 2 {
				put(&p.Refs, f[0], f[1])
			}
		}
	}
	return p, nil
}

// landmarks picks the latest checkpoints, then ancestors of c at growing distances.
func (r Repo) landmarks(ctx context.Context, c Checkpoint) ([]string, error) {
	out, err := r.Git(ctx, "for-each-ref", "--sort=-version:refname:lstrip=-1", "--count=32", "--format=%(objectname)", refPrefix+"*/[0-9]*")
	known := strings.Fields(out)
	if err != nil || c.Head == "" {
		return known, err
	}
	out, err = r.Git(ctx, "rev-list", "--first-parent", "-1000", c.Head, "--")
	ancestors := strings.Fields(out)
	for i := 0; i < len(ancestors); i += 1 + i/16 {
		known = append(known, ancestors[i])
	}
	return known, err
}

func (r Repo) shallow() []string {
	text, _ := os.ReadFile(filepath.Join(r.CommonDir, "shallow"))
	return strings.Fields(string(text))
}

// Pack writes what the target lacks of an offer into an archive.
func (r Repo) Pack(ctx context.Context, archive *zip.Writer, offer Offer, lacks []Lack) error {
	if len(lacks) != len(offer.Parts) {
		return fmt.Errorf("%d answers to an offer of %d parts", len(lacks), len(offer.Parts))
	}
	for i, p := range offer.Parts {
		repo := r
		if i > 0 {
			var err error
			if repo, err = Find(ctx, filepath.Join(r.Root, string(p.Path))); err != nil {
				return err
			}
		}
		if err := repo.packPart(ctx, archive, partDir(i), lacks[i]); err != nil {
			return err
		}
	}
	return nil
}

func partDir(i int) string { return "git/" + strconv.Itoa(i) + "/" }

func (r Repo) packPart(ctx context.Context, archive *zip.Writer, dir string, lack Lack) error {
	if err := checkIDs(slices.Concat(lack.Have, lack.Shallow, lack.Objects, lack.LFS)); err != nil {
		return err
	}
	for _, id := range lack.LFS {
		if err := r.packLFS(archive, dir, id); err != nil {
			return err
		}
	}
	if len(lack.Objects) == 0 {
		return nil
	}
	common, err := r.present(ctx, slices.Concat(lack.Have, lack.Shallow))
	if err != nil {
		return err
	}
	var input []string
	for _, id := range common {
		if slices.Contains(lack.Shallow, id) {
			input = append(input, "--shallow "+id)
		}
		if slices.Contains(lack.Have, id) {
			input = append(input, "^"+id)
		}
	}
	out, err := archive.CreateHeader(&zip.FileHeader{Name: dir + "pack", Method: zip.Store})
	if err != nil {
		return err
	}
	// Earlier checkpoints are no ancestors of this one. --shallow makes git use
	// them as delta bases all the same, which it would not with bitmaps.
	_, err = r.run(ctx, call{
		args:   []string{"pack-objects", "-q", "--revs", "--stdout", "--thin", "--shallow", "--delta-base-offset", "--no-use-bitmap-index"},
		stdin:  terminated(slices.Concat(input, lack.Objects), "\n"),
		stdout: out,
	})
	return err
}

func (r Repo) packLFS(archive *zip.Writer, dir, id string) error {
	content, err := os.Open(r.lfsPath(id))
	if err != nil {
		return err
	}
	defer content.Close()
	out, err := archive.CreateHeader(&zip.FileHeader{Name: dir + id, Method: zip.Store})
	if err == nil {
		_, err = io.Copy(out, content)
	}
	return err
}

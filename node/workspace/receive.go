package workspace

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/google/renameio/v2"
)

// These bound the wait for a remote that may never answer. The other
// machine sends whatever the fetch did not get.
const (
	remotePatience = 10 * time.Second
	fetchPatience  = 20 * time.Minute
)

// check guards what is passed to git or used as a path.
func (o Offer) check() error {
	if len(o.Parts) == 0 {
		return errors.New("the offer is empty")
	}
	for i, p := range o.Parts {
		if i > 0 {
			if err := checkPath(string(p.Path)); err != nil {
				return err
			}
		}
		if err := checkIDs(slices.Concat(p.objects(), p.Known, p.LFS, p.Shallow)); err != nil {
			return err
		}
		for name := range p.Refs {
			if !strings.HasPrefix(name, "refs/") || strings.ContainsAny(name, " \n\x00") {
				return fmt.Errorf("%q is not a ref", name)
			}
		}
	}
	return nil
}

func (p Part) objects() []string {
	return slices.Concat([]string{p.Checkpoint}, p.Blobs, slices.Sorted(maps.Values(p.Refs)))
}

// Create makes an empty repository at dir for an offer, with its remotes, and
// reports whether it could fetch from the first of them.
func Create(ctx context.Context, dir string, offer Offer) (r Repo, fetched bool, err error) {
	if err := offer.check(); err != nil {
		return Repo{}, false, err
	}
	p := offer.Parts[0]
	if err := initRepo(ctx, dir, p.Checkpoint); err != nil {
		return Repo{}, false, err
	}
	if r, err = Find(ctx, dir); err != nil {
		return Repo{}, false, err
	}
	if err := r.addRemotes(ctx, p.Remotes); err != nil {
		return Repo{}, false, err
	}
	return r, len(p.Remotes) > 0 && len(p.Shallow) == 0 && r.fetch(ctx, p.Remotes[0].Name) == nil, nil
}

func (r Repo) fetch(ctx context.Context, remote string) error {
	probe, cancel := context.WithTimeout(ctx, remotePatience)
	defer cancel()
	if err := r.do(probe, "ls-remote", "--", remote, "HEAD"); err != nil {
		return err
	}
	ctx, cancel = context.WithTimeout(ctx, fetchPatience)
	defer cancel()
	return r.do(ctx, "fetch", "-q", "--no-auto-gc", "--no-recurse-submodules", "--", remote)
}

func (r Repo) addRemotes(ctx context.Context, remotes []Remote) error {
	for _, remote := range remotes {
		if err := r.do(ctx, "remote", "add", "--", remote.Name, remote.URL); err != nil {
			return err
		}
	}
	return nil
}

// Lacks says what r needs of an offer.
func (r Repo) Lacks(ctx context.Context, offer Offer) ([]Lack, error) {
	if err := offer.check(); err != nil {
		return nil, err
	}
	lacks := make([]Lack, len(offer.Parts))
	for i, p := range offer.Parts {
		repo, err := r, error(nil)
		if i > 0 {
			repo, err = r.openDepot(ctx, p)
		}
		if err == nil {
			lacks[i], err = repo.lack(ctx, p)
		}
		if err != nil {
			return nil, err
		}
	}
	return lacks, nil
}

func (r Repo) lack(ctx context.Context, p Part) (Lack, error) {
	lack := Lack{Shallow: r.shallow()}
	if len(p.LFS) > 0 {
		if err := r.enableLFS(ctx); err != nil {
			return lack, err
		}
	}
	for _, id := range p.LFS {
		if !exists(r.lfsPath(id)) {
			lack.LFS = append(lack.LFS, id)
		}
	}
	have, err := r.present(ctx, slices.Concat(p.Known, p.objects()))
	if err != nil {
		return lack, err
	}
	found := map[string]bool{}
	for _, id := range have {
		found[id] = true
	}
	lack.Objects = slices.DeleteFunc(p.objects(), func(id string) bool { return found[id] })
	if len(lack.Objects) == 0 {
		return lack, nil
	}
	// Each commit named here costs the source a walk through its tree. The tips
	// of branches cover a history that the landmarks do not reach.
	tips, err := r.Git(ctx, "for-each-ref", "--sort=-committerdate", "--count=64", "--format=%(objectname)", "refs/heads", "refs/remotes", "refs/seed")
	if err != nil {
		return lack, err
	}
	common := slices.DeleteFunc(slices.Clone(p.Known), func(id string) bool { return !found[id] })
	lack.Have = slices.Concat(common[:min(len(common), 4)], strings.Fields(tips))
	return lack, nil
}

// Unpack stores what Pack wrote, checks that nothing is missing, and keeps the
// offer's checkpoint under label. It touches no working tree and moves no ref
// that exists, other than Hesper's own.
func (r Repo) Unpack(ctx context.Context, archive fs.FS, offer Offer, label string) (Checkpoint, error) {
	if err := offer.check(); err != nil {
		return Checkpoint{}, err
	}
	for i, p := range offer.Parts {
		repo := r
		if i > 0 {
			repo = r.depot(string(p.Path))
		}
		if err := repo.unpackPart(ctx, archive, partDir(i), p, label); err != nil {
			return Checkpoint{}, err
		}
	}
	return r.loadOne(ctx, offer.Parts[0].Checkpoint)
}

func (r Repo) unpackPart(ctx context.Context, archive fs.FS, dir string, p Part, label string) error {
	for _, id := range p.LFS {
		if err := ifPacked(archive, dir+id, func(content fs.File) error { return r.storeLFS(id, content) }); err != nil {
			return err
		}
	}
	err := ifPacked(archive, dir+"pack", func(pack fs.File) error {
		_, err := r.GitInput(ctx, pack, nil, "index-pack", "--stdin", "--fix-thin")
		return err
	})
	if err != nil {
		return err
	}
	if err := r.extendShallow(ctx, p.Shallow); err != nil {
		return err
	}
	// Not --all: that reads the HEAD of every worktree, and fails on one that is being added.
	if _, err := r.GitInput(ctx, terminated(p.objects(), "\n"), nil, "rev-list", "--objects", "--quiet", "--stdin", "--not", "--glob=refs/*"); err != nil {
		return fmt.Errorf("the checkpoint arrived incomplete: %w", err)
	}
	commands := []string{"update " + Ref(label) + " " + p.Checkpoint}
	if len(p.Refs) > 0 {
		existing, err := r.Git(ctx, "for-each-ref", "--format=%(refname)")
		if err != nil {
			return err
		}
		missing := maps.Clone(p.Refs)
		for name := range strings.FieldsSeq(existing) {
			if !strings.HasPrefix(name, refPrefix) {
				delete(missing, name)
			}
		}
		for name, id := range missing {
			verb := "create "
			if strings.HasPrefix(name, refPrefix) {
				verb = "update "
			}
			commands = append(commands, verb+name+" "+id)
		}
	}
	_, err = r.GitInput(ctx, terminated(commands, "\n"), nil, "update-ref", "--stdin")
	return err
}

func ifPacked(archive fs.FS, name string, use func(fs.File) error) error {
	content, err := archive.Open(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	defer content.Close()
	return use(content)
}

// extendShallow cuts r's history where the source's was cut, but only at
// commits whose parents r lacks too.
func (r Repo) extendShallow(ctx context.Context, boundary []string) error {
	if len(boundary) == 0 {
		return nil
	}
	arrived, err := r.GitInput(ctx, terminated(boundary, "\n"), nil, "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return err
	}
	shallow := r.shallow()
	before := len(shallow)
	for id := range strings.SplitSeq(arrived, "\n") {
		if id != "" && !strings.HasSuffix(id, "missing") && !slices.Contains(shallow, id) && r.do(ctx, "rev-list", "--quiet", "-2", id, "--") != nil {
			shallow = append(shallow, id)
		}
	}
	if len(shallow) == before {
		return nil
	}
	return renameio.WriteFile(filepath.Join(r.CommonDir, "shallow"), []byte(strings.Join(shallow, "\n")+"\n"), 0o644, renameio.WithTempDir(r.CommonDir))
}

// Follow makes branch follow the upstream that it had at the source, unless it
// has one here or this repository lacks that remote.
func (r Repo) Follow(ctx context.Context, branch string, offer Offer) error {
	remote, ref := offer.Parts[0].Upstream[0], offer.Parts[0].Upstream[1]
	if branch == "" || remote == "" {
		return nil
	}
	if current, err := r.lookup(ctx, "config", "branch."+branch+".remote"); err != nil || current != "" {
		return err
	}
	if address, err := r.lookup(ctx, "config", "remote."+remote+".url"); err != nil || address == "" {
		return err
	}
	return errors.Join(r.do(ctx, "config", "--", "branch."+branch+".remote", remote), r.do(ctx, "config", "--", "branch."+branch+".merge", ref))
}

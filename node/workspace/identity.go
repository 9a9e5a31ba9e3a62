package workspace

import (
	"cmp"
	"context"
	"net/url"
	"path/filepath"
	"slices"
	"strings"
)

// Identity tells whether two clones are the same repository. Either part may
// be empty: a shallow clone has no Root, a private repository no Remote.
type Identity struct {
	// Remote is the origin as "host/path", the same over ssh and https.
	Remote string `json:"remote,omitempty"`
	// Root is the first commit.
	Root string `json:"root,omitempty"`
}

// Same compares the remotes if both have one, so that two projects begun from
// one template stay apart, and otherwise the first commits.
func (a Identity) Same(b Identity) bool {
	if a.Remote != "" && b.Remote != "" {
		return a.Remote == b.Remote
	}
	return a.Root != "" && a.Root == b.Root
}

// Key is a string from which two machines can derive the same id without
// talking. It is empty for a repository with no commit and no remote. Look for
// a known repository with Same first: it matches more.
func (a Identity) Key() string { return cmp.Or(a.Remote, a.Root) }

// Identity walks the history once, so callers keep the result.
func (r Repo) Identity(ctx context.Context) (Identity, error) {
	remotes, err := r.remotes(ctx)
	if err != nil {
		return Identity{}, err
	}
	var id Identity
	if len(remotes) > 0 {
		id.Remote = canonicalRemote(remotes[0].URL)
	}
	if exists(filepath.Join(r.CommonDir, "shallow")) {
		return id, nil
	}
	// The main checkout speaks for a worktree on an orphan branch.
	id.Root, err = r.Git(ctx, "rev-list", "--ignore-missing", "--first-parent", "--max-parents=0", "main-worktree/HEAD", "--")
	return id, err
}

// Remote is a named remote, without any password that its URL held.
type Remote struct {
	Name string `json:"name"`
	URL  string `json:"url"`
}

// remotes lists the remotes, origin first.
func (r Repo) remotes(ctx context.Context) ([]Remote, error) {
	out, err := r.lookup(ctx, "config", "-z", "--get-regexp", `^remote\..*\.url$`)
	var remotes []Remote
	for _, entry := range records(out) {
		key, address, _ := strings.Cut(entry, "\n")
		remote := Remote{Name: strings.TrimSuffix(strings.TrimPrefix(key, "remote."), ".url"), URL: address}
		if u, err := url.Parse(address); err == nil && strings.HasPrefix(u.Scheme, "http") {
			u.User = nil
			remote.URL = u.String()
		}
		switch {
		case slices.ContainsFunc(remotes, func(known Remote) bool { return known.Name == remote.Name }):
		case remote.Name == "origin":
			remotes = slices.Insert(remotes, 0, remote)
		default:
			remotes = append(remotes, remote)
		}
	}
	return remotes, err
}

// canonicalRemote reduces a URL to "host/path". A local path means nothing on
// another machine, and gives "".
func canonicalRemote(address string) string {
	if !strings.Contains(address, "://") {
		host, path, found := strings.Cut(address, ":")
		if !found || strings.Contains(host, "/") {
			return ""
		}
		address = "ssh://" + host + "/" + path
	}
	u, err := url.Parse(address)
	if err != nil || u.Scheme == "file" || u.Hostname() == "" {
		return ""
	}
	return strings.ToLower(u.Hostname() + "/" + strings.TrimSuffix(strings.Trim(u.Path, "/"), ".git"))
}

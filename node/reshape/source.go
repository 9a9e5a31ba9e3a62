package reshape

import (
	"archive/tar"
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing/fstest"

	"hesper/node/workspace"
)

const maxSource = 32 << 20

var errTooLarge = fmt.Errorf("the wall's source is over the limit of %d MiB", maxSource>>20)

// source is the wall's files at one moment: regular files only, none hidden.
type source fstest.MapFS

func hidden(name string) bool { return strings.Contains("/"+name, "/.") }

func readSource(from fs.FS) (source, error) {
	src, room := source{}, int64(maxSource)
	return src, fs.WalkDir(from, ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || name == ".":
			return err
		case hidden(name) && entry.IsDir():
			return fs.SkipDir
		case hidden(name) || !entry.Type().IsRegular():
			return nil
		}
		if info, err := entry.Info(); err == nil {
			room -= info.Size()
		}
		if room < 0 {
			return errTooLarge
		}
		data, err := fs.ReadFile(from, name)
		src[name] = &fstest.MapFile{Data: data}
		return err
	})
}

// readFolder cannot be led out of dir, not even by a link made meanwhile.
func readFolder(dir string) (source, error) {
	root, err := os.OpenRoot(dir)
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return readSource(root.FS())
}

func readCommit(ctx context.Context, repo workspace.Repo, commit string) (source, error) {
	archive, err := repo.Git(ctx, "archive", commit)
	if err != nil {
		return nil, err
	}
	src := source{}
	for files := tar.NewReader(strings.NewReader(archive)); ; {
		header, err := files.Next()
		if errors.Is(err, io.EOF) {
			return src, nil
		} else if err != nil {
			return nil, err
		}
		if header.Typeflag == tar.TypeReg && !hidden(header.Name) {
			data, err := io.ReadAll(files)
			if src[header.Name] = (&fstest.MapFile{Data: data}); err != nil {
				return nil, err
			}
		}
	}
}

func (s source) version() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(s)) {
		fmt.Fprintf(sum, "%q %d %s", name, len(s[name].Data), s[name].Data)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)[:12])
}

func (s source) write(dir string) error {
	for name, file := range s {
		path := filepath.Join(dir, name)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, file.Data, 0o644)); err != nil {
			return err
		}
	}
	return nil
}

// differing lists the files that only one has, or whose content differs.
func (s source) differing(other source) (names []string) {
	both := maps.Clone(s)
	maps.Copy(both, other)
	for _, name := range slices.Sorted(maps.Keys(both)) {
		if s[name] == nil || other[name] == nil || !bytes.Equal(s[name].Data, other[name].Data) {
			names = append(names, name)
		}
	}
	return names
}

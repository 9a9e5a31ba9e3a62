package workspace

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"syscall"
)

// file is an open file, or a symlink whose content is its target.
type file struct {
	io.ReadCloser
	mode string
	perm fs.FileMode
	size int64
}

// openFile treats what git cannot store, such as a folder or a socket, as absent.
func openFile(path string) (file, error) {
	info, err := os.Lstat(path)
	switch {
	case errors.Is(err, syscall.ENOTDIR):
		return file{}, fs.ErrNotExist
	case err != nil:
		return file{}, err
	case info.Mode()&fs.ModeSymlink != 0:
		target, err := os.Readlink(path)
		return file{ReadCloser: io.NopCloser(strings.NewReader(target)), mode: modeSymlink, size: int64(len(target))}, err
	case !info.Mode().IsRegular():
		return file{}, fs.ErrNotExist
	}
	opened := file{mode: modeFile, perm: info.Mode().Perm(), size: info.Size()}
	if opened.perm&0o100 != 0 {
		opened.mode = modeProgram
	}
	opened.ReadCloser, err = os.Open(path)
	return opened, err
}

// usualPerm is what a file of a git mode gets unless a checkpoint says otherwise.
func usualPerm(mode string) fs.FileMode {
	switch mode {
	case modeProgram:
		return 0o755
	case modeFile:
		return 0o644
	}
	return 0
}

// checkPath refuses a path that would leave its working tree or enter a git folder.
func checkPath(path string) error {
	if !filepath.IsLocal(path) || filepath.Clean(path) != path || path == "." {
		return fmt.Errorf("path %q leaves its folder", path)
	}
	for part := range strings.SplitSeq(path, "/") {
		if strings.EqualFold(part, ".git") {
			return fmt.Errorf("path %q is inside a git folder", path)
		}
	}
	return nil
}

// folder writes files below a root, and never through a symlink.
type folder struct{ *os.Root }

func openFolder(dir string) (folder, error) {
	root, err := os.OpenRoot(dir)
	return folder{root}, err
}

// reach makes sure that every existing parent of path is a real folder.
func (f folder) reach(path string) error {
	if err := checkPath(path); err != nil {
		return err
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if info, err := f.Lstat(dir); err == nil && !info.IsDir() {
			return fmt.Errorf("%s: %s is %w", path, dir, syscall.ENOTDIR)
		}
	}
	return nil
}

// create fails if the path exists, so two names that a file system takes for
// one are an error and not a lost file.
func (f folder) create(path, mode string, perm fs.FileMode, content io.Reader) error {
	if err := f.reach(path); err != nil {
		return err
	}
	if err := f.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	f.removeEmpty(path)
	if mode == modeSymlink {
		target, err := io.ReadAll(io.LimitReader(content, 1<<16))
		if err != nil {
			return err
		}
		return f.Symlink(string(target), path)
	}
	out, err := f.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	_, err = io.Copy(out, content)
	return errors.Join(err, out.Chmod(perm.Perm()), out.Close())
}

// removeEmpty deletes a folder that holds only folders, which git does not see.
func (f folder) removeEmpty(path string) {
	if info, err := f.Lstat(path); err != nil || !info.IsDir() {
		return
	}
	entries, _ := os.ReadDir(filepath.Join(f.Name(), path))
	for _, entry := range entries {
		f.removeEmpty(filepath.Join(path, entry.Name()))
	}
	_ = f.Remove(path) // it stays if it holds a file
}

// remove deletes a file, if it is there, and the folders that this empties.
func (f folder) remove(path string) error {
	if err := f.reach(path); errors.Is(err, syscall.ENOTDIR) {
		return nil
	} else if err != nil {
		return err
	}
	if err := f.Remove(path); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for dir := filepath.Dir(path); dir != "." && f.Remove(dir) == nil; {
		dir = filepath.Dir(dir)
	}
	return nil
}

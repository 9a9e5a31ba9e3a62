package move

import (
	"archive/zip"
	"bytes"
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/klauspost/compress/zstd"
)

// A mirror is a folder with the last export of an agent's conversation, and its
// attachments, that this machine sent or received. Exports mostly grow at their
// ends, so only what follows the start that two mirrors share has to travel.
type mirror string

// outline describes a mirrored file by its size and the hashes of its blocks.
type outline struct {
	Size   int64  `json:"size"`
	Hashes []byte `json:"hashes"`
}

const hashSize = 12

// blockSize keeps an outline at 256 hashes or fewer.
func (o outline) blockSize() int64 { return max(16<<10, o.Size/256+1) }

func (o outline) hash(file io.ReaderAt, block int64) []byte {
	start := block * o.blockSize()
	hash := sha256.New()
	_, _ = io.Copy(hash, io.NewSectionReader(file, start, min(o.blockSize(), o.Size-start))) // a short read differs
	return hash.Sum(nil)[:hashSize]
}

// shared is the length of the start that file has in common with the outlined one.
func (o outline) shared(file io.ReaderAt) int64 {
	var block int64
	for rest := o.Hashes; block*o.blockSize() < o.Size && bytes.HasPrefix(rest, o.hash(file, block)); rest = rest[hashSize:] {
		block++
	}
	return max(0, min(block*o.blockSize(), o.Size))
}

func (m mirror) each(visit func(name string, file *os.File, size int64) error) error {
	return filepath.WalkDir(string(m), func(path string, entry fs.DirEntry, err error) error {
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		} else if err != nil || entry.IsDir() {
			return err
		}
		file, err := os.Open(path)
		if err != nil {
			return err
		}
		defer file.Close()
		info, err := file.Stat()
		if err != nil {
			return err
		}
		return visit(strings.TrimPrefix(path, string(m)+"/"), file, info.Size())
	})
}

func (m mirror) outlines() (map[string]outline, error) {
	all := map[string]outline{}
	return all, m.each(func(name string, file *os.File, size int64) error {
		o := outline{Size: size}
		for block := int64(0); !isAttachment(name) && block*o.blockSize() < size; block++ {
			o.Hashes = append(o.Hashes, o.hash(file, block)...)
		}
		all[name] = o
		return nil
	})
}

const conversationDir = "conversation/"

// pack adds what the other mirror lacks to an archive. It returns the name of
// every file, with the number of bytes of it that the other side keeps.
func (m mirror) pack(archive *zip.Writer, theirs map[string]outline) (map[string]int64, error) {
	archive.RegisterCompressor(zstd.ZipMethodWinZip, zstd.ZipCompressor(zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(1<<20)))
	kept := map[string]int64{}
	return kept, m.each(func(name string, file *os.File, size int64) error {
		if isAttachment(name) && theirs[name].Size == size {
			kept[name] = size
		} else {
			kept[name] = theirs[name].shared(file)
		}
		if kept[name] == size {
			return nil
		}
		out, err := archive.CreateHeader(&zip.FileHeader{Name: conversationDir + name, Method: zstd.ZipMethodWinZip})
		if err == nil {
			_, err = io.Copy(out, io.NewSectionReader(file, kept[name], size))
		}
		return err
	})
}

// unpack makes next the sender's mirror, from m and what pack wrote. It leaves
// m as it is, since that may be the last good copy of a standby.
func (m mirror) unpack(archive *zip.Reader, kept map[string]int64, next mirror, limit int64) error {
	archive.RegisterDecompressor(zstd.ZipMethodWinZip, zstd.ZipDecompressor())
	if err := errors.Join(os.RemoveAll(string(next)), os.MkdirAll(string(next), 0o700)); err != nil {
		return err
	}
	for name, keep := range kept {
		if !filepath.IsLocal(name) {
			return fmt.Errorf("path %q leaves its folder", name)
		}
		size, err := m.unpackFile(archive, name, keep, filepath.Join(string(next), name), limit)
		if err != nil {
			return fmt.Errorf("unpack %s: %w", name, err)
		}
		limit -= size
	}
	return nil
}

func (m mirror) unpackFile(archive fs.FS, name string, keep int64, path string, limit int64) (int64, error) {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return 0, err
	}
	if old := filepath.Join(string(m), name); isAttachment(name) && keep > 0 {
		return 0, os.Link(old, path)
	}
	out, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return 0, err
	}
	defer out.Close()
	if keep > 0 {
		old, err := os.Open(filepath.Join(string(m), name))
		if err != nil {
			return 0, err
		}
		defer old.Close()
		if _, err := io.CopyN(out, old, keep); err != nil {
			return 0, err
		}
	}
	rest, err := archive.Open(conversationDir + name)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, out.Close()
	} else if err != nil {
		return 0, err
	}
	defer rest.Close()
	size, err := io.Copy(out, io.LimitReader(rest, limit+1))
	if size > limit {
		err = errors.New("it is larger than maxTransferMB")
	}
	return size, errors.Join(err, out.Close())
}

const attachmentsDir = "attachments"

// isAttachment tells the files that have a random name and never change. They
// are kept whole or sent whole, and need no hashes.
func isAttachment(name string) bool { return strings.HasPrefix(name, attachmentsDir+"/") }

// attachments is the part of a mirror with the files that the agent was given.
func (m mirror) attachments() mirror { return mirror(filepath.Join(string(m), attachmentsDir)) }

func (m mirror) hasConversation() bool {
	entries, _ := os.ReadDir(string(m))
	return slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() != attachmentsDir })
}

// linkInto gives a folder the files that it lacks. It suits only files that never change.
func (m mirror) linkInto(dir string) error {
	return m.each(func(name string, file *os.File, _ int64) error {
		path := filepath.Join(dir, name)
		if err := cmp.Or(os.MkdirAll(filepath.Dir(path), 0o700), os.Link(file.Name(), path)); !errors.Is(err, fs.ErrExist) {
			return err
		}
		return nil
	})
}

// replace makes next take m's place.
func (m mirror) replace(next mirror) error {
	if err := m.remove(); err != nil {
		return err
	}
	return os.Rename(string(next), string(m))
}

func (m mirror) remove() error { return os.RemoveAll(string(m)) }

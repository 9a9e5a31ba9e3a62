package move

import (
	"archive/zip"
	"encoding/json"
	"errors"
	"io"
	"os"
)

// keptName is the member of a delta that says how much of each file stays.
const keptName = "kept.json"

// Outline describes the exported conversation in dir, which need not exist.
func Outline(dir string) (json.RawMessage, error) {
	all, err := mirror(dir).outlines()
	if err != nil {
		return nil, err
	}
	return json.Marshal(all)
}

// WriteDelta writes what an outlined folder lacks of the exported conversation
// in dir. Without an outline that is all of it.
func WriteDelta(w io.Writer, dir string, theirs json.RawMessage) error {
	var outlines map[string]outline
	if theirs != nil {
		if err := json.Unmarshal(theirs, &outlines); err != nil {
			return err
		}
	}
	archive := zip.NewWriter(w)
	kept, err := mirror(dir).pack(archive, outlines)
	if err != nil {
		return err
	}
	list, err := archive.Create(keptName)
	if err != nil {
		return err
	}
	return errors.Join(json.NewEncoder(list).Encode(kept), archive.Close())
}

// ApplyDelta brings dir up to date from the file that WriteDelta wrote for its
// outline, adding at most limit bytes. On an error dir is as it was.
func ApplyDelta(dir, delta string, limit int64) error {
	archive, err := zip.OpenReader(delta)
	if err != nil {
		return err
	}
	defer func() { _ = archive.Close() }()
	list, err := archive.Open(keptName)
	if err != nil {
		return err
	}
	var kept map[string]int64
	if err := errors.Join(json.NewDecoder(io.LimitReader(list, 4<<20)).Decode(&kept), list.Close()); err != nil {
		return err
	}
	next := mirror(dir + ".next")
	if err := mirror(dir).unpack(&archive.Reader, kept, next, limit); err != nil {
		return errors.Join(err, os.RemoveAll(string(next)))
	}
	return mirror(dir).replace(next)
}

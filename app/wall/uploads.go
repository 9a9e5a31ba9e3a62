package wall

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"time"

	"hesper/node/api"
)

const (
	maxUpload = 50_000_000
	// uploadLife leaves a waiting send time to be delivered.
	uploadLife = 7 * 24 * time.Hour
)

// upload stores a file that was dropped on a tile, and answers with its path.
// A browser has a file's bytes and no path, and may be on another machine.
func (s *Server) upload(w http.ResponseWriter, r *http.Request) {
	if s.config.Caller.ReadOnly {
		http.Error(w, "A read-only wall takes no files.", http.StatusForbidden)
		return
	}
	path, err := storeUpload(s.config.Uploads, r.URL.Query().Get("name"), http.MaxBytesReader(w, r.Body, maxUpload))
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		http.Error(w, fmt.Sprintf("The file is over the limit of %d MB.", maxUpload/1_000_000), http.StatusRequestEntityTooLarge)
		return
	} else if err != nil {
		http.Error(w, "Store the file: "+err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	_, _ = io.WriteString(w, path) // an unclaimed file expires
}

func storeUpload(root, name string, content io.Reader) (string, error) {
	name = filepath.Base(name)
	name = api.Line(strings.TrimSuffix(name, filepath.Ext(name)), 200) + api.Line(filepath.Ext(name), 20)
	if name == "" || name == "." || name == ".." || name == "/" {
		name = "file"
	}
	if err := os.MkdirAll(root, 0o700); err != nil {
		return "", err
	}
	removeExpired(root)
	dir, err := os.MkdirTemp(root, "")
	if err != nil {
		return "", err
	}
	file, err := os.OpenFile(filepath.Join(dir, name), os.O_CREATE|os.O_EXCL|os.O_WRONLY, 0o600)
	if err == nil {
		_, err = io.Copy(file, content)
		err = errors.Join(err, file.Close())
	}
	if err != nil {
		return "", errors.Join(err, os.RemoveAll(dir))
	}
	return file.Name(), nil
}

func removeExpired(root string) {
	entries, _ := os.ReadDir(root) // what is missed now goes with the next upload
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > uploadLife {
			_ = os.RemoveAll(filepath.Join(root, entry.Name()))
		}
	}
}

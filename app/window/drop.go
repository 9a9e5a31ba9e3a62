//go:build purego

package window

import (
	"fmt"
	"mime"
	"os"
	"path/filepath"

	"github.com/wailsapp/wails/v3/pkg/application"
)

const maxDrop = 50e6

// droppedFile was dropped on a window. On Linux, Wails keeps a drop from the
// page and gives only its paths, so the page replays it with the content.
type droppedFile struct {
	Name, Type string
	Content    []byte
	X, Y       int
}

func replayDrop(w application.Window, paths []string, x, y int) {
	for _, path := range paths {
		file, err := readDropped(path)
		if err != nil {
			application.Get().Dialog.Error().SetTitle("Hesper cannot attach this").SetMessage(err.Error()).Show()
			return
		}
		file.X, file.Y = x, y
		call(w, "hesperApp.drop", file)
	}
}

func readDropped(path string) (droppedFile, error) {
	info, err := os.Stat(path)
	switch {
	case err != nil:
		return droppedFile{}, err
	case !info.Mode().IsRegular():
		return droppedFile{}, fmt.Errorf("%s is not a file", path)
	case info.Size() > maxDrop:
		return droppedFile{}, fmt.Errorf("%s is over the limit of 50 MB", path)
	}
	content, err := os.ReadFile(path)
	return droppedFile{Name: info.Name(), Type: mime.TypeByExtension(filepath.Ext(path)), Content: content}, err
}

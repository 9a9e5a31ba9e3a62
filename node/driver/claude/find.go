package claude

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"unicode/utf16"

	"hesper/node/driver"
)

// maxFolderName is where Claude Code cuts a project folder's name and adds a hash.
const maxFolderName = 200

// ConfigDir is the folder of Claude Code's settings and conversations.
func ConfigDir(at driver.Place) string { return at.Folder("CLAUDE_CONFIG_DIR", ".claude") }

// ProjectDir is the folder of the conversations held in at.Dir.
func ProjectDir(at driver.Place) string {
	dir := at.Dir
	if resolved, err := filepath.EvalSymlinks(dir); err == nil {
		dir = resolved
	}
	// The rule is JavaScript's, so it works on UTF-16 units and 32-bit sums.
	var name []byte
	var hash int32
	for _, unit := range utf16.Encode([]rune(dir)) {
		hash = hash*31 + int32(unit)
		if unit >= 'a' && unit <= 'z' || unit >= 'A' && unit <= 'Z' || unit >= '0' && unit <= '9' {
			name = append(name, byte(unit))
		} else {
			name = append(name, '-')
		}
	}
	if len(name) > maxFolderName {
		name = strconv.AppendInt(append(name[:maxFolderName], '-'), max(int64(hash), -int64(hash)), 36)
	}
	return filepath.Join(ConfigDir(at), "projects", string(name))
}

// Find returns the file that Claude Code would resume in at.Dir, or "".
func Find(at driver.Place, conversation string) (string, error) {
	if !driver.ValidConversation(conversation) {
		return "", nil
	}
	own := ProjectDir(at)
	folders := []string{filepath.Base(own)}
	others, err := os.ReadDir(filepath.Dir(own))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return "", err
	}
	for _, other := range others {
		if other.IsDir() {
			folders = append(folders, other.Name())
		}
	}
	for _, folder := range folders {
		path := filepath.Join(filepath.Dir(own), folder, conversation+".jsonl")
		if _, err := os.Stat(path); err == nil {
			return path, nil
		} else if !errors.Is(err, fs.ErrNotExist) {
			return "", err
		}
	}
	return "", nil
}

// Exists implements driver.Driver. A file that holds only bookkeeping cannot be resumed.
func (Driver) Exists(_ context.Context, at driver.Place, conversation string) (bool, error) {
	path, err := Find(at, conversation)
	if path == "" {
		return false, err
	}
	file, err := os.Open(path)
	if err != nil {
		return false, err
	}
	defer file.Close()
	for lines := bufio.NewReaderSize(file, 64<<10); ; {
		piece, err := lines.ReadSlice('\n')
		switch {
		case bytes.Contains(piece, []byte(`"parentUuid"`)):
			return true, nil
		case errors.Is(err, io.EOF):
			return false, nil
		case err != nil && !errors.Is(err, bufio.ErrBufferFull):
			return false, err
		}
	}
}

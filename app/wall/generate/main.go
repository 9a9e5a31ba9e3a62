// Generate bundles the wall's page into app/wall/dist and writes its TypeScript
// types. Run it at the root of the checkout, after npm ci in app/wall/page.
package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"hesper/app/wall/bundle"
)

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "bundle the wall:", err)
		os.Exit(1)
	}
}

func generate() error {
	dir, err := filepath.Abs("app/wall/page")
	if err != nil {
		return err
	}
	if err := write(filepath.Join(dir, "src/api.d.ts"), bundle.Types()); err != nil {
		return err
	}
	libraries, err := bundle.Libraries(dir)
	if err != nil {
		return err
	}
	if err := mirror("app/wall/dist/lib", libraries); err != nil {
		return err
	}
	boot, err := bundle.Boot(dir)
	if err != nil {
		return err
	}
	if err := mirror("app/wall/dist/boot", boot); err != nil {
		return err
	}
	builder := bundle.Builder{Libraries: os.DirFS("app/wall/dist/lib")}
	page, err := builder.Page(os.DirFS(filepath.Join(dir, "src")))
	if err != nil {
		return err
	}
	return mirror("app/wall/dist/page", page)
}

// mirror makes dir hold exactly files.
func mirror(dir string, files bundle.Files) error {
	for name, data := range files {
		if err := write(filepath.Join(dir, name), data); err != nil {
			return err
		}
	}
	return fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if _, wanted := files[name]; err != nil || wanted || entry.IsDir() {
			return err
		}
		return os.Remove(filepath.Join(dir, name))
	})
}

// write leaves an unchanged file alone, so that a build running beside it reads a whole one.
func write(path string, data []byte) error {
	if old, err := os.ReadFile(path); err == nil && bytes.Equal(old, data) {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
		return err
	}
	return os.WriteFile(path, data, 0o644)
}

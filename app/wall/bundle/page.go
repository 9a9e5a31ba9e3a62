// Package bundle builds the wall's page with esbuild, in two stages. Libraries
// needs node_modules and runs when Hesper is built. A Builder needs only the page's
// source and that result, so an installed Hesper can run it without Node.
package bundle

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"path"
	"path/filepath"
	"strings"
	"sync"
	"time"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// Files is a build's output by name.
type Files map[string][]byte

var loaders = map[string]esbuild.Loader{
	".ts": esbuild.LoaderTS, ".tsx": esbuild.LoaderTSX, ".js": esbuild.LoaderJS, ".json": esbuild.LoaderJSON,
	".css": esbuild.LoaderCSS, ".woff2": esbuild.LoaderFile, ".wasm": esbuild.LoaderFile,
}

// keepParsed is how long after a build the parsed files are kept for the next.
const keepParsed = 10 * time.Minute

// Builder builds one version of the page after another, and parses only the files that differ.
type Builder struct {
	Libraries fs.FS

	mu      sync.Mutex // guards the rest
	roots   map[string]fs.FS
	context esbuild.BuildContext
	forget  *time.Timer
}

func (b *Builder) bundle(source fs.FS) (Files, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.context == nil {
		b.roots = map[string]fs.FS{"lib": b.Libraries}
		// Names are not shortened: that takes longer than loading them, and an error then names its function.
		context, err := esbuild.Context(withDefaults(esbuild.BuildOptions{
			EntryPoints: []string{"main.tsx"}, JSX: esbuild.JSXAutomatic, JSXImportSource: "preact",
			MinifyWhitespace: true, Plugins: []esbuild.Plugin{within(b.roots)},
		}))
		if err != nil {
			return nil, err
		}
		b.context, b.forget = context, time.AfterFunc(keepParsed, b.release)
	}
	b.forget.Reset(keepParsed)
	b.roots["src"] = source
	return filesOf(b.context.Rebuild())
}

func (b *Builder) release() {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.context != nil {
		b.context.Dispose()
	}
	b.context, b.roots = nil, nil
}

// Page bundles main.tsx of source, and adds the files of its static folder. It
// reads nothing but source and the libraries.
func (b *Builder) Page(source fs.FS) (Files, error) {
	files, err := b.bundle(source)
	if err != nil {
		return nil, err
	}
	static, err := fs.ReadDir(source, "static")
	if err != nil {
		return nil, err
	}
	for _, entry := range static {
		if files[entry.Name()], err = fs.ReadFile(source, "static/"+entry.Name()); err != nil {
			return nil, err
		}
	}
	if text, err := fs.ReadFile(b.Libraries, licenses); err == nil {
		files[licenses] = text
	}
	return files, nil
}

// within resolves relative imports in the importer's own file system, and bare ones in "lib".
func within(roots map[string]fs.FS) esbuild.Plugin {
	resolve := func(args esbuild.OnResolveArgs) (esbuild.OnResolveResult, error) {
		root, name := "lib", args.Path
		if args.Kind == esbuild.ResolveEntryPoint {
			root = "src"
		} else if strings.HasPrefix(name, ".") {
			root, name = args.Namespace, path.Join(path.Dir(args.Importer), name)
		}
		for _, suffix := range []string{"", ".ts", ".tsx", ".js", "/index.ts", "/index.tsx"} {
			if info, err := fs.Stat(roots[root], name+suffix); err == nil && info.Mode().IsRegular() {
				return esbuild.OnResolveResult{Namespace: root, Path: name + suffix}, nil
			}
		}
		return esbuild.OnResolveResult{}, fmt.Errorf("%q is neither a file of the page nor one of its libraries", args.Path)
	}
	load := func(args esbuild.OnLoadArgs) (esbuild.OnLoadResult, error) {
		data, err := fs.ReadFile(roots[args.Namespace], args.Path)
		loader, known := loaders[path.Ext(args.Path)]
		if err == nil && !known {
			err = fmt.Errorf("%s is not a kind of file that the page can import", args.Path)
		}
		return esbuild.OnLoadResult{Contents: new(string(data)), Loader: loader}, err
	}
	return esbuild.Plugin{Name: "page", Setup: func(b esbuild.PluginBuild) {
		b.OnResolve(esbuild.OnResolveOptions{Filter: "."}, resolve)
		b.OnLoad(esbuild.OnLoadOptions{Filter: "."}, load)
	}}
}

func build(options esbuild.BuildOptions) (Files, error) {
	return filesOf(esbuild.Build(withDefaults(options)))
}

func withDefaults(options esbuild.BuildOptions) esbuild.BuildOptions {
	options.Bundle, options.Format, options.Charset = true, cmp.Or(options.Format, esbuild.FormatESModule), esbuild.CharsetUTF8
	options.Outdir, options.AssetNames, options.Loader = "/out", "[name]", loaders
	options.Engines = []esbuild.Engine{
		{Name: esbuild.EngineChrome, Version: "120"}, {Name: esbuild.EngineSafari, Version: "17"}, {Name: esbuild.EngineFirefox, Version: "121"},
	}
	return options
}

func filesOf(result esbuild.BuildResult) (Files, error) {
	if len(result.Errors) > 0 {
		return nil, errors.New(strings.Join(esbuild.FormatMessages(result.Errors, esbuild.FormatMessagesOptions{}), ""))
	}
	files := Files{}
	for _, file := range result.OutputFiles {
		files[strings.TrimPrefix(filepath.ToSlash(file.Path), "/out/")] = file.Contents
	}
	return files, nil
}

package bundle

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	esbuild "github.com/evanw/esbuild/pkg/api"
)

// libraries maps what the page may import to where it comes from.
var libraries = []esbuild.EntryPoint{
	{OutputPath: "preact", InputPath: "preact"},
	{OutputPath: "preact/hooks", InputPath: "preact/hooks"},
	{OutputPath: "preact/jsx-runtime", InputPath: "preact/jsx-runtime"},
	{OutputPath: "@preact/signals", InputPath: "@preact/signals"},
	{OutputPath: "restty/internal", InputPath: "./lib/restty.js"},
	{OutputPath: "icons", InputPath: "./lib/icons.ts"},
	{OutputPath: "fonts", InputPath: "./lib/fonts.css"},
}

// Libraries bundles the third-party code from node_modules in dir, an absolute path.
func Libraries(dir string) (Files, error) {
	files, err := build(esbuild.BuildOptions{
		AbsWorkingDir: dir, EntryPointsAdvanced: libraries, Splitting: true,
		MinifyWhitespace: true, Plugins: []esbuild.Plugin{slimRestty},
	})
	if err != nil {
		return nil, err
	}
	extract := exec.Command("node", "lib/ghostty.mjs")
	extract.Dir, extract.Stderr = dir, os.Stderr
	if files["ghostty.wasm"], err = extract.Output(); err != nil {
		return nil, fmt.Errorf("extract libghostty from restty: %w", err)
	}
	for _, name := range licensed {
		text, err := os.ReadFile(filepath.Join(dir, "node_modules", name, "LICENSE"))
		if err != nil {
			return nil, err
		}
		files[licenses] = fmt.Appendf(files[licenses], "# %s\n\n%s\n\n", name, text)
	}
	return files, nil
}

// Boot bundles the script that runs before an edited page, as boot.js.
func Boot(dir string) (Files, error) {
	return build(esbuild.BuildOptions{AbsWorkingDir: dir, EntryPoints: []string{"boot/boot.ts"}, Format: esbuild.FormatIIFE})
}

const licenses = "licenses.txt"

var licensed = []string{
	"preact", "@preact/signals", "lucide-preact", "restty", "@fontsource-variable/inter", "@fontsource-variable/jetbrains-mono",
}

var resttyParts = regexp.MustCompile(`^// src/(input/|unicode/|utils/base64|renderer/shapes/|renderer/box-drawing-map)`)

// slimRestty keeps the encoders and shapes of restty's main chunk. The rest is
// a megabyte of renderers and font tables with side effects, which tree shaking
// must keep and every start of the page would run.
var slimRestty = esbuild.Plugin{Name: "restty", Setup: func(b esbuild.PluginBuild) {
	b.OnLoad(esbuild.OnLoadOptions{Filter: `restty/dist/chunk-`}, func(args esbuild.OnLoadArgs) (esbuild.OnLoadResult, error) {
		source, err := os.ReadFile(args.Path)
		var kept strings.Builder
		keep := false
		for line := range strings.Lines(string(source)) {
			if strings.HasPrefix(line, "// ") {
				keep = resttyParts.MatchString(line)
			}
			if keep {
				kept.WriteString(line)
			}
		}
		kept.WriteString("export { createInputHandler2, drawBlockElement2, drawBoxDrawing2, drawBraille2, drawPowerline2 };")
		return esbuild.OnLoadResult{Contents: new(kept.String())}, err
	})
}}

package main

import (
	"io/fs"
	"path/filepath"
	"strings"

	"hesper/app/wall"
	"hesper/app/wall/bundle"
	"hesper/app/wall/page"
	"hesper/node"
	"hesper/node/api"
	"hesper/node/reshape"
)

// mountWall serves the wall, and on an origin of its own the preview of edits to it.
func mountWall(n *node.Node) error {
	builder := bundle.Builder{Libraries: wall.Libraries()}
	own := reshape.Open(reshape.Config{
		Paths: n.Paths, Router: n.Router, Starter: n.Starter, Notices: n.Notices, Send: n.Send, Source: page.Source(), Stock: wall.StockPage(),
		Boot: wall.Boot(), Build: func(source fs.FS) (map[string][]byte, error) { return builder.Page(source) },
	})
	n.Tree.Hide = append(n.Tree.Hide, func(caller api.Agent, tool *api.Decl) bool {
		return strings.HasPrefix(tool.Name, "wall.") && !reshape.IsEditor(caller)
	})
	preview := wall.New(wall.Config{
		StateFile: filepath.Join(n.Paths.State, "wall-preview.json"), Page: own.PreviewPage(), API: n.Router, Terminals: n.Term,
		Caller: api.Caller{ReadOnly: true}, Framed: true, Booted: func(version, problem string) { own.Booted(true, version, problem) },
	})
	server := wall.New(wall.Config{
		StateFile: filepath.Join(n.Paths.State, "wall.json"), Uploads: filepath.Join(n.Paths.State, "wall-files"),
		Page: own.KeptPage(), API: n.Router, Terminals: n.Term,
		Preview: preview, Booted: func(version, problem string) { own.Booted(false, version, problem) },
	})
	server.Register(n.Router)
	n.Go(own.Run)
	n.Go(preview.Run)
	n.Go(server.Run)
	return nil
}

package main

import (
	"path/filepath"

	"hesper/app/wall"
	"hesper/node"
)

func mountWall(n *node.Node) error {
	server := wall.New(wall.Config{
		StateFile: filepath.Join(n.Paths.State, "wall.json"), Uploads: filepath.Join(n.Paths.State, "wall-files"),
		Page: wall.StockPage(), API: n.Router, Terminals: n.Term,
	})
	server.Register(n.Router)
	n.Go(server.Run)
	return nil
}

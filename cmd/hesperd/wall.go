package main

import "hesper/node"

func mountWall(*node.Node) error { return nil }

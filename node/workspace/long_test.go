//go:build long

package workspace

func init() { randomTrees = 300 }

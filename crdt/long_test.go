//go:build long

package crdt

func init() { convergenceSeeds = 300 }

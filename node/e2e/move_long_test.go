//go:build long

package e2e

func init() { moveFaultsRun = func(string) bool { return true } }

//go:build long

package e2e

func init() { histKinds = append(histKinds, "codex", "opencode") }

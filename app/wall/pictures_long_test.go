//go:build long

package wall_test

import (
	"cmp"
	"os"
	"testing"

	"hesper/app/wall/walltest"
	"hesper/node/nodetest/model"
)

// TestPictures checks every surface with axe in light and dark, with 0, 1, 16 and
// 64 agents, and saves a picture of each in the folder PICTURES.
func TestPictures(t *testing.T) {
	stage := walltest.NewStage(t)
	stage.Lab.Model.Script("tests",
		model.Step{Text: "I will see how requests reach the handlers first.", Call: model.Shell("cat main.go")},
		model.Step{Text: "Each client now gets a token bucket:\n\n- 100 requests a minute, in bursts of 20\n" +
			"- `429` with `Retry-After` when it is empty\n- idle buckets are dropped after an hour\n\nI added six tests, and all pass."})
	stage.Lab.Model.Script("theme",
		model.Step{Text: "Some colours are written out instead of using the tokens.", Call: model.Shell("cat README.md")},
		model.Step{Text: "The header is fixed. Next are the forms.", Call: model.Shell("git status --short")},
		model.Step{Hold: make(chan struct{})})
	stage.Lab.Model.Script("plan",
		model.Step{Call: model.MCP("hesper", "hesper_team_post", map[string]any{
			"channel": "general", "kind": "question", "choices": []string{"Yes, at a minute", "No"},
			"text": "I will open a ticket for retries. Should the pause between them be capped?",
		})},
		model.Step{Text: "Asked."})
	t.Log(stage.Run("tests/pictures.ts", "PICTURES="+cmp.Or(os.Getenv("PICTURES"), t.TempDir()),
		"SHOTS="+os.Getenv("SHOTS"), "SCALE="+cmp.Or(os.Getenv("SCALE"), "1")))
}

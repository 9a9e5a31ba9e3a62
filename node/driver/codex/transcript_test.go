package codex

import (
	"bytes"
	"testing"

	"hesper/node/api"
	"hesper/node/driver/transcript"
	"hesper/node/driver/transcript/transcripttest"
)

func TestRolloutSample(t *testing.T) {
	sample := transcripttest.Sample(t, "transcript.jsonl")
	transcripttest.Read(t, rollouts(""), transcripttest.File(t, sample), 0).Expect(t, transcripttest.Demo, api.Tokens{Input: 480, Output: 168, CacheRead: 3600})
	transcripttest.Survives(t, rollouts(""), sample)
}

func TestOlderRollout(t *testing.T) {
	sample := transcripttest.Sample(t, "transcript-older.jsonl")
	transcripttest.Read(t, rollouts(""), transcripttest.File(t, sample), 0).Expect(t, `
1 prompt run the tests
1 command go test = 1
1 edit /home/user/app/a.go
1 answer Fixed.
`, api.Tokens{Input: 40, Output: 10, CacheRead: 60})
	transcripttest.Survives(t, rollouts(""), sample)
}

func TestRolloutNamesItsRelatives(t *testing.T) {
	lines := bytes.Split(transcripttest.Sample(t, "transcript-special-records.jsonl"), []byte("\n"))
	for i, want := range [][2]string{{"01a2d6ee-caa0-7f23-a497-eb6796b7f21d", ""}, {"", "01a2d6e4-3827-7062-b98a-f4e3f6a21d1c"}} {
		p, err := rollouts("").Read(t.Context(), transcripttest.File(t, lines[i]), transcript.Cursor{}, transcript.Options{})
		if err != nil || [2]string{p.SubagentOf, p.Continues} != want {
			t.Errorf("line %d: %+v, %v", i, p, err)
		}
	}
}

func FuzzRollout(f *testing.F) {
	transcripttest.Fuzz(f, rollouts(""), transcripttest.Sample(f, "transcript.jsonl"),
		transcripttest.Sample(f, "transcript-special-records.jsonl"), transcripttest.Sample(f, "transcript-older.jsonl"))
}

// Package evidence works out, from a conversation and its checkpoints, which
// checks an agent ran and which turn made each change. What cannot be shown is
// unknown, never guessed.
package evidence

import (
	"slices"
	"time"

	"hesper/node/api"
	"hesper/node/driver/transcript"
)

const maxChecks = 50

// Edits says when the files under review last changed, by whatever means.
type Edits struct {
	// Known is the time of a change. Possible is of what may have been one.
	Known, Possible time.Time
}

// Checks returns the last run of each check in a conversation, newest first.
// Its edits are those of files under review.
func Checks(entries []transcript.Entry, edits Edits) []api.CheckRun {
	runs := []api.CheckRun{}
	seen := map[string]bool{}
	editedSince := false
	for i, e := range slices.Backward(entries) {
		editedSince = editedSince || e.Type == api.EntryEdit
		if e.Type != api.EntryCommand {
			continue
		}
		for _, check := range slices.Backward(checksIn(e.Text)) {
			if seen[check.command] || len(runs) == maxChecks {
				continue
			}
			seen[check.command] = true
			run := api.CheckRun{Kind: check.kind, Command: api.Line(check.command, 300), Turn: e.Turn, Time: e.Time}
			run.Outcome, run.Why = check.outcome(e)
			// A command's own start is not recorded, but it follows the entry before.
			started := entries[max(i-1, 0)].Time
			// Transcripts count milliseconds.
			ended := e.Time.Add(time.Millisecond)
			switch {
			case editedSince || !e.Time.IsZero() && edits.Known.After(ended):
				run.Age = api.CheckStale
			case e.Time.IsZero() || edits.Possible.After(ended) || !check.last && edits.Known.After(started):
				run.Age = api.CheckUnknown
			default:
				run.Age = api.CheckCurrent
			}
			runs = append(runs, run)
		}
	}
	return runs
}

func (f found) outcome(e transcript.Entry) (outcome, why string) {
	switch {
	case e.Exit == nil && e.Failed:
		return api.CheckUnknown, "it was refused or cut short"
	case e.Exit == nil:
		return api.CheckUnknown, "no exit status was recorded"
	case !f.provenBy0:
		return api.CheckUnknown, "a pipe or another command hid its exit status"
	case *e.Exit == 0:
		return api.CheckPassed, ""
	case f.blamed:
		return api.CheckFailed, ""
	}
	return api.CheckUnknown, "it or another command of the same line failed"
}

package api

import (
	"fmt"
	"time"
)

// LabelReview is on an agent that has changes to review. It holds their [DiffSize].
const LabelReview = "review"

// DiffSize is how much a diff changes.
type DiffSize struct {
	Files   int `json:"files"`
	Added   int `json:"added"`
	Removed int `json:"removed"`
}

const sizeFormat = "%d +%d -%d"

// Label is the size as [LabelReview] holds it, and empty for no changes.
func (s DiffSize) Label() string {
	if s.Files == 0 {
		return ""
	}
	return fmt.Sprintf(sizeFormat, s.Files, s.Added, s.Removed)
}

// ToReview is the size of the agent's changes when they were last looked at.
func (a Agent) ToReview() (s DiffSize) {
	if _, err := fmt.Sscanf(a.Labels[LabelReview], sizeFormat, &s.Files, &s.Added, &s.Removed); err != nil {
		return DiffSize{}
	}
	return s
}

// Reviewable is a finished agent with changes.
type Reviewable struct {
	Agent
	DiffSize
	Stale string `json:"stale,omitempty" help:"why the size could not be checked just now"`
}

// MeasureChanges asks for the size of an agent's diff.
type MeasureChanges struct {
	Target
	Round string `json:"round,omitempty" help:"calls with the same one share a look at each folder"`
}

// DiffRequest asks for a page of an agent's diff.
type DiffRequest struct {
	Target
	From     int    `json:"from,omitempty" help:"the next of the previous page"`
	Version  string `json:"version,omitempty" help:"with from: the version of the first page"`
	Words    bool   `json:"words,omitempty" help:"mark the words that changed"`
	Remember bool   `json:"remember,omitempty" help:"hold this caller's later decisions to this version, where they name none"`
}

// Diff is one page of what an agent changed and nobody has accepted yet.
type Diff struct {
	Version string     `json:"version" help:"changes whenever the diff does"`
	Size    DiffSize   `json:"size" help:"of all pages"`
	Branch  string     `json:"branch,omitempty"`
	Files   []DiffFile `json:"files" help:"the riskiest first"`
	Next    int        `json:"next,omitempty" help:"where the next page starts, if there is one"`
	Notes   []string   `json:"notes,omitempty" help:"what the diff leaves out, or may have too much of"`
	// These say what follows once the diff is empty.
	Uncommitted bool   `json:"uncommitted,omitempty" help:"commits still hold rejected or undone changes, whose removal review.accept commits"`
	MergeInto   string `json:"mergeInto,omitempty" help:"the branch that review.merge would bring the accepted work to"`
}

// DiffFile is the change to one file.
type DiffFile struct {
	Path    string   `json:"path"`
	OldPath string   `json:"oldPath,omitempty"`
	Status  string   `json:"status" help:"added, modified, deleted or renamed"`
	Added   int      `json:"added"`
	Removed int      `json:"removed"`
	Risks   []string `json:"risks,omitempty" help:"why it comes early"`
	Hunks   []Hunk   `json:"hunks"`
}

// Hunk is the least that can be accepted or rejected. It has Text or a Summary.
type Hunk struct {
	ID       string  `json:"id"`
	Summary  string  `json:"summary,omitempty" help:"a change that is not shown as lines, such as a rename or a binary file"`
	OldStart int     `json:"oldStart,omitempty"`
	NewStart int     `json:"newStart,omitempty"`
	Header   string  `json:"header,omitempty" help:"git's @@ line"`
	Text     string  `json:"text,omitempty" help:"the lines of a unified diff, safe to print"`
	Words    [][]int `json:"words,omitempty" help:"changed words as line, start, end: from 0, in code points, the line's sign included"`
}

// Evidence is what is known about how an agent's changes came about.
type Evidence struct {
	Version string            `json:"version" help:"of the diff that it describes"`
	Unknown string            `json:"unknown,omitempty" help:"why nothing is known of the commands that ran"`
	Checks  []CheckRun        `json:"checks" help:"the last run of each test, build and lint command, newest first"`
	Origins map[string]Origin `json:"origins" help:"by hunk; one that is missing has an unknown origin"`
	Prompts map[string]string `json:"prompts" help:"the beginning of each turn's prompt, by the turn's number"`
}

// The outcomes of a check, and when it ran.
const (
	CheckPassed  = "passed"
	CheckFailed  = "failed"
	CheckCurrent = "current"
	CheckStale   = "stale"
	CheckUnknown = "unknown"
)

// CheckRun is a run of tests, a build or a linter.
type CheckRun struct {
	Kind    string    `json:"kind" help:"test, build or lint"`
	Command string    `json:"command"`
	Outcome string    `json:"outcome" help:"passed, failed or unknown"`
	Why     string    `json:"why,omitempty" help:"why the outcome is unknown"`
	Age     string    `json:"age" help:"current (after the last edit), stale (before it) or unknown"`
	Turn    int       `json:"turn"`
	Time    time.Time `json:"time,omitzero"`
}

// Origin says which turns made a hunk.
type Origin struct {
	Turns []int `json:"turns"`
	// Basis is "edit" where the transcript has every line, "checkpoint" where some
	// only appeared by a turn's end, and "partial" where some are unexplained.
	Basis string `json:"basis" help:"edit, checkpoint or partial"`
	Text  string `json:"text" help:"the same in words"`
}

// Reviewed is embedded in a decision to name the diff that it is about.
type Reviewed struct {
	Target
	Version string `json:"version,omitempty" help:"of the diff that was read; by default the one last remembered for this caller"`
}

// AcceptHunks commits changes.
type AcceptHunks struct {
	Reviewed
	Hunks   []string `json:"hunks,omitempty" help:"by default all"`
	Message string   `json:"message,omitempty"`
	Earlier bool     `json:"earlier,omitempty" help:"also commit uncommitted lines from before the agent began, where its changes overlap them"`
}

// RejectHunks takes changes out of an agent's folder.
type RejectHunks struct {
	Reviewed
	Hunks []string `json:"hunks"`
}

// Decided is what a decision did.
type Decided struct {
	Hunks      int      `json:"hunks" help:"how many it covered"`
	Commit     string   `json:"commit,omitempty" help:"empty if there was nothing to commit"`
	Branch     string   `json:"branch,omitempty"`
	Checkpoint string   `json:"checkpoint,omitempty" help:"has the folder as it was before"`
	MergeInto  string   `json:"mergeInto,omitempty" help:"the branch that review.merge would bring this work to"`
	Left       DiffSize `json:"left" help:"what is still to review"`
	Notes      []string `json:"notes,omitempty"`
}

// LineNote is a remark on one line.
type LineNote struct {
	Path string `json:"path"`
	Line int    `json:"line"`
	Old  bool   `json:"old,omitempty" help:"the line is a removed one, by its former number"`
	Text string `json:"text"`
}

// SendBack returns work to its agent.
type SendBack struct {
	Reviewed
	Notes   []LineNote `json:"notes,omitempty"`
	Message string     `json:"message,omitempty" help:"a remark on the whole"`
}

// MergeBranch brings an agent's accepted commits to another branch.
type MergeBranch struct {
	Target
	Into string `json:"into,omitempty" help:"by default the branch of the main checkout"`
}

// Merged is the outcome of a merge.
type Merged struct {
	Branch string `json:"branch"`
	Into   string `json:"into"`
	Commit string `json:"commit,omitempty" help:"empty if it had everything already"`
}

// The operations of a review.
var (
	ReviewList = Declare[None, []Reviewable](Spec{Name: "review.list", ReadOnly: true,
		Help: "List the finished agents of all machines that have changes to review, longest waiting first."})
	ReviewSize = Declare[MeasureChanges, DiffSize](Spec{Name: "review.size", Right: RightControl, ReadOnly: true, Internal: true,
		Help: "Measure an agent's changes anew."})
	ReviewDiff = Declare[DiffRequest, Diff](Spec{Name: "review.diff", Right: RightControl, Agents: OwnTree, ReadOnly: true,
		Help: "Show a page of an agent's commits and uncommitted work since it began, less what has been accepted."})
	ReviewEvidence = Declare[Target, Evidence](Spec{Name: "review.evidence", Right: RightControl, Agents: OwnTree, ReadOnly: true,
		Help: "Say which tests and builds an agent ran, and which turn made each hunk."})
	ReviewAccept = Declare[AcceptHunks, Decided](Spec{Name: "review.accept", Right: RightControl,
		Help: "Commit all or some hunks on the agent's branch. No file changes."})
	ReviewReject = Declare[RejectHunks, Decided](Spec{Name: "review.reject", Right: RightControl, Destructive: true,
		Help: "Take hunks out of the agent's files, after a checkpoint."})
	ReviewUndoReject = Declare[Target, Decided](Spec{Name: "review.undoReject", Right: RightControl,
		Help: "Put back the hunks that were rejected last."})
	ReviewSendBack = Declare[SendBack, Send](Spec{Name: "review.sendBack", Right: RightControl,
		Help: "Send an agent notes on lines, as one prompt after its turn."})
	ReviewMerge = Declare[MergeBranch, Merged](Spec{Name: "review.merge", Right: RightControl,
		Help: "Merge an agent's branch into its base, if every commit on it is accepted and nothing conflicts."})
)

package api

import (
	"encoding/json"
	"time"
)

// EditWall starts an agent on the wall's own source.
type EditWall struct {
	Task    string `json:"task"`
	Kind    Kind   `json:"kind,omitempty"`
	Profile string `json:"profile,omitempty"`
}

// WallEdits is the state of the person's own wall.
type WallEdits struct {
	Kept      string       `json:"kept" help:"the version that has the person's rights; empty for the stock wall"`
	Preview   string       `json:"preview" help:"the version that waits for Keep or Undo, if there is one"`
	Busy      bool         `json:"busy" help:"an agent is still editing"`
	Protected []string     `json:"protected" help:"protected files that the preview changes"`
	Problem   string       `json:"problem,omitempty"`
	Changes   []WallChange `json:"changes" help:"newest first"`
}

// WallChange is a commit that is in force, in the kept wall or the preview.
type WallChange struct {
	ID      string    `json:"id"`
	Subject string    `json:"subject"`
	Time    time.Time `json:"time"`
	Files   []string  `json:"files"`
	Kept    bool      `json:"kept"`
}

// KeepWall names the preview that the person saw.
type KeepWall struct {
	Version string `json:"version"`
}

// UndoWall names a change.
type UndoWall struct {
	Change string `json:"change,omitempty" help:"by default all that is not kept, or else the latest"`
}

// WallToolUse is a file tool that an editing agent is about to use.
type WallToolUse struct {
	Paths  []string `json:"paths"`
	Writes bool     `json:"writes"`
	Detail string   `json:"detail,omitempty"`
}

// WallTarget names a control of the preview.
type WallTarget struct {
	Name string `json:"name" help:"the control's name, as wall.tree gives it"`
}

// WallText is typed into a field of the preview.
type WallText struct {
	WallTarget
	Text string `json:"text"`
}

// WallPicture is a screenshot of the preview.
type WallPicture struct {
	PNG string `json:"png" help:"in base64"`
}

// Picture has MCP give it to the model as an image.
func (p *WallPicture) Picture() (mime, base64 string) { return "image/png", p.PNG }

// WallOutline is the preview's accessibility tree, a line a node.
type WallOutline struct {
	Tree string `json:"tree"`
}

// WallErrand asks an open window to do something in its preview, and comes back with the result.
type WallErrand struct {
	ID     string          `json:"id"`
	Do     string          `json:"do,omitempty"`
	Name   string          `json:"name,omitempty"`
	Text   string          `json:"text,omitempty"`
	Result json.RawMessage `json:"result,omitempty"`
	Error  string          `json:"error,omitempty"`
}

// The operations on the person's own wall. All stay on this machine.
var (
	WallEdit = Declare[EditWall, Agent](Spec{Name: "wall.edit",
		Help: "Start an agent that changes the wall's own source."})
	WallChanges = Declare[None, WallEdits](Spec{Name: "wall.changes", ReadOnly: true,
		Help: "List the changes to the wall."})
	WallWatch = DeclareFeed[None, WallEdits](Spec{Name: "wall.watch", ReadOnly: true,
		Help: "Follow the changes to the wall."})
	WallPreview = Declare[None, WallAddress](Spec{Name: "wall.preview",
		Help: "Get an address of the preview, whose token is read-only."})
	WallKeep = Declare[KeepWall, WallEdits](Spec{Name: "wall.keep",
		Help: "Give the previewed wall the person's rights."})
	WallUndo = Declare[UndoWall, WallEdits](Spec{Name: "wall.undo",
		Help: "Revert a change to the wall, with a commit."})
	WallReset = Declare[None, WallEdits](Spec{Name: "wall.reset", Destructive: true,
		Help: "Go back to the stock wall. The edits stay in the repository's history."})
	WallGuard = Declare[WallToolUse, None](Spec{Name: "wall.guard", Agents: AnyAgent, Internal: true,
		Help: "Check a file tool of an agent that edits the wall."})
	WallErrands = DeclareFeed[None, WallErrand](Spec{Name: "wall.errands", Internal: true,
		Help: "Follow what agents ask of the preview."})
	WallErrandDone = Declare[WallErrand, None](Spec{Name: "wall.errandDone", Internal: true,
		Help: "Return the result of an errand."})
	WallScreenshot = Declare[None, WallPicture](Spec{Name: "wall.screenshot", Agents: AnyAgent, Tool: true, ReadOnly: true,
		Help: "See the preview of the wall that you are editing."})
	WallTree = Declare[None, WallOutline](Spec{Name: "wall.tree", Agents: AnyAgent, Tool: true, ReadOnly: true,
		Help: "Read the preview's accessibility tree."})
	WallClick = Declare[WallTarget, WallOutline](Spec{Name: "wall.click", Agents: AnyAgent, Tool: true,
		Help: "Click a control of the preview."})
	WallType = Declare[WallText, WallOutline](Spec{Name: "wall.type", Agents: AnyAgent, Tool: true,
		Help: "Type into a field of the preview."})
)

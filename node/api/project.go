package api

import (
	"encoding/json"
	"time"
)

// Project is one repository or folder, wherever the pool has it.
type Project struct {
	ID      string               `json:"id"`
	Name    string               `json:"name"`
	Remote  string               `json:"remote,omitempty" help:"where it was cloned from, without credentials"`
	Paths   map[MachineID]string `json:"paths" help:"its folder on each machine that has it"`
	Path    string               `json:"path" help:"its folder on this machine"`
	Machine string               `json:"machine,omitempty" help:"where its agents start by default"`
	Profile string               `json:"profile,omitempty" help:"its agents' default profile"`
	Setup   string               `json:"setup,omitempty" help:"the command that this machine runs in each new worktree"`
}

// ProjectHint lets a machine recognise its own copy of a project.
type ProjectHint struct {
	ID     string `json:"id"`
	Name   string `json:"name"`
	Remote string `json:"remote,omitempty"`
	Root   string `json:"root,omitempty" help:"the first commit"`
	// Folders are where to look, absolute or starting with ~/.
	Folders []string `json:"folders,omitempty"`
}

// LocateProject asks a machine where it has a project.
type LocateProject struct {
	On
	Project ProjectHint `json:"project"`
}

// AddProject registers a folder.
type AddProject struct {
	On
	Dir  string `json:"dir" help:"an absolute folder on that machine"`
	Name string `json:"name,omitempty"`
}

// UpdateProject changes the fields that are present. An empty text clears one.
type UpdateProject struct {
	Project string  `json:"project" help:"a project's name, id or folder"`
	Name    *string `json:"name,omitempty"`
	Machine *string `json:"machine,omitempty" help:"the default machine"`
	Profile *string `json:"profile,omitempty" help:"the default profile"`
	Setup   *string `json:"setup,omitempty" help:"a command to run in each new worktree"`
}

// TrustProject sets what one machine does for a project on its own authority.
type TrustProject struct {
	On
	ID      string  `json:"id"`
	Profile *string `json:"profile,omitempty"`
	Setup   *string `json:"setup,omitempty"`
}

// ProjectRef names a project.
type ProjectRef struct {
	Project string `json:"project" help:"a project's name, id or folder"`
}

// Draft is a task that has been written but not started.
type Draft struct {
	ID    string    `json:"id,omitempty" help:"left out for a new draft"`
	New   NewAgent  `json:"new"`
	Saved time.Time `json:"saved,omitzero"`
}

// DraftRef names a draft.
type DraftRef struct {
	ID string `json:"id"`
}

// DeskValues are the wall's saved windows, layouts and filters.
type DeskValues struct {
	Values map[string]json.RawMessage `json:"values" help:"when setting, null removes a key"`
}

// The operations on projects, drafts and the desk. All work offline and merge.
var (
	ProjectsList = Declare[None, []Project](Spec{Name: "projects.list", Agents: AnyAgent, ReadOnly: true,
		Help: "List the projects of the pool."})
	ProjectsWatch = DeclareFeed[None, []Project](Spec{Name: "projects.watch", ReadOnly: true,
		Help: "Follow the list of projects."})
	ProjectsAdd = Declare[AddProject, Project](Spec{Name: "projects.add", Right: RightControl,
		Help: "Make a folder a project."})
	ProjectsLocate = Declare[LocateProject, string](Spec{Name: "projects.locate", Right: RightControl, Agents: AnyAgent, Internal: true,
		Help: "Find a project's folder on a machine, or fail as not found."})
	ProjectsUpdate = Declare[UpdateProject, Project](Spec{Name: "projects.update",
		Help: "Change a project's name, defaults or set-up command."})
	ProjectsTrust = Declare[TrustProject, None](Spec{Name: "projects.trust", Right: RightControl, Internal: true,
		Help: "Put a project's default profile or set-up command in force on a machine."})
	ProjectsRemove = Declare[ProjectRef, Project](Spec{Name: "projects.remove",
		Help: "Forget a project. Its folders stay."})
	DraftsList = Declare[None, []Draft](Spec{Name: "drafts.list", ReadOnly: true,
		Help: "List the drafts."})
	DraftsWatch = DeclareFeed[None, []Draft](Spec{Name: "drafts.watch", ReadOnly: true,
		Help: "Follow the list of drafts."})
	DraftsSave = Declare[Draft, Draft](Spec{Name: "drafts.save",
		Help: "Save a draft for every machine."})
	DraftsRemove = Declare[DraftRef, None](Spec{Name: "drafts.remove", Destructive: true,
		Help: "Discard a draft."})
	DeskWatch = DeclareFeed[None, DeskValues](Spec{Name: "desk.watch", ReadOnly: true,
		Help: "Follow the wall's saved layouts. Each item has them all."})
	DeskSet = Declare[DeskValues, None](Spec{Name: "desk.set",
		Help: "Save some of the wall's layouts for every machine."})
)

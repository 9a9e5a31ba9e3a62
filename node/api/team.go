package api

import "time"

// MaxPost is the size limit of a post, a spec and a member's memory.
const MaxPost = 64 << 10

// Duty decides which steps of a ticket a member may take.
type Duty string

// The duties.
const (
	Manager   Duty = "manager"
	Product   Duty = "product"
	Engineer  Duty = "engineer"
	Reviewer  Duty = "reviewer"
	Assistant Duty = "assistant"
)

// Duties lists every duty.
var Duties = []Duty{Manager, Product, Engineer, Reviewer, Assistant}

// TeamMode says which of its members' requests a team allows unasked.
type TeamMode string

// The modes.
const (
	AskAll       TeamMode = "ask"
	AllowSafe    TeamMode = "safe"
	AllowWatched TeamMode = "watched"
)

// Team is a project's team, as the machine that acts for it publishes it.
type Team struct {
	ID        string       `json:"id"`
	Project   string       `json:"project"`
	ProjectID string       `json:"projectId"`
	Home      MachineID    `json:"home" help:"the manager's machine, which acts for the team"`
	Machine   string       `json:"machine" help:"the name of home"`
	Reachable bool         `json:"reachable"`
	Up        bool         `json:"up"`
	Mode      TeamMode     `json:"mode" help:"ask, safe or watched"`
	Safe      []string     `json:"safe,omitempty" help:"commands that the person added to the safe list"`
	Main      string       `json:"main" help:"the branch that tickets are promoted to"`
	Files     string       `json:"files" help:"the folder of its role files, on home"`
	Members   []TeamMember `json:"members"`
	Rev       int          `json:"rev"`
}

// TeamMember is a role, and the agent that plays it.
type TeamMember struct {
	Name    string  `json:"name" help:"tagged as @name"`
	Title   string  `json:"title"`
	Duty    Duty    `json:"duty"`
	Agent   AgentID `json:"agent"`
	Placed  string  `json:"placed,omitempty" help:"what its role asked for when the agent was made"`
	Machine string  `json:"machine,omitempty"`
	Kind    Kind    `json:"kind,omitempty"`
	State   State   `json:"state,omitempty"`
}

// TeamRef is embedded in parameters to name a team.
type TeamRef struct {
	Project string `json:"project,omitempty" help:"needed only by a person who has several teams"`
	Near    string `json:"near,omitempty" help:"the current folder, which chooses among several teams"`
}

// Ref gives a handler the reference inside any parameters.
func (r *TeamRef) Ref() *TeamRef { return r }

// StartTeam makes a team, or brings it in line with its files.
type StartTeam struct {
	TeamRef
	Hint     *ProjectHint      `json:"hint,omitempty" help:"set between daemons"`
	Machines map[string]string `json:"machines,omitempty" help:"a machine by member; the name * is everyone"`
	Kinds    map[string]string `json:"kinds,omitempty" help:"a CLI by member; the name * is everyone"`
}

// SetTeamMode changes a team's permission mode.
type SetTeamMode struct {
	TeamRef
	Mode TeamMode `json:"mode" help:"ask, safe or watched"`
}

// TeamText is a text for a team.
type TeamText struct {
	TeamRef
	Text string `json:"text"`
}

// RoleDraft is a role that waits for the person to confirm it.
type RoleDraft struct {
	TeamRef
	Name    string `json:"name" help:"one lower-case word"`
	Title   string `json:"title"`
	Duty    Duty   `json:"duty" help:"product, engineer, reviewer or assistant"`
	Persona string `json:"persona" help:"who it is and how it works, in the second person"`
	Skills  string `json:"skills,omitempty" help:"its methods and checklists, in Markdown"`
}

// PostKind says what a post asks of others.
type PostKind string

// The kinds of post.
const (
	PostMessage  PostKind = "message"
	PostStatus   PostKind = "status"
	PostDone     PostKind = "done"
	PostQuestion PostKind = "question"
	// PostTicket asks for a ticket, and PostStep tells what became of one.
	PostTicket PostKind = "ticket"
	PostStep   PostKind = "step"
)

// The authors of posts that are not members.
const (
	FromPerson = "you"
	FromHesper = "hesper"
)

// NewPost says what to post.
type NewPost struct {
	TeamRef
	Channel string   `json:"channel,omitempty" help:"general (the person's), team, a member's name, or a ticket's id for its working log"`
	Text    string   `json:"text" help:"a message wakes the first member that it tags with @name"`
	Thread  string   `json:"thread,omitempty" help:"the id of the post that this answers; it decides the channel"`
	Kind    PostKind `json:"kind,omitempty" help:"message (the default); status or done, which wake nobody; question, which asks the person"`
	Choices []string `json:"choices,omitempty" help:"with question: answers to pick from"`
}

// Post is one entry of a channel.
type Post struct {
	ID      string    `json:"id"`
	Team    string    `json:"team"`
	Channel string    `json:"channel"`
	Thread  string    `json:"thread,omitempty" help:"the first post of its thread"`
	From    string    `json:"from" help:"a member's name, you or hesper"`
	To      string    `json:"to,omitempty" help:"the member that it wakes"`
	Kind    PostKind  `json:"kind"`
	Text    string    `json:"text"`
	Choices []string  `json:"choices,omitempty"`
	Time    time.Time `json:"time" help:"by the clock of the machine that wrote it"`
	Order   int64     `json:"order" help:"above that of every post that its machine had seen"`
	Machine MachineID `json:"machine,omitempty"`
	Problem string    `json:"problem,omitempty" help:"why it is not acted on"`
	Note    string    `json:"note,omitempty" help:"for its author: what is holding it up"`
}

// ReadChannel asks for the newest posts of a channel or a thread.
type ReadChannel struct {
	TeamRef
	Channel string `json:"channel,omitempty" help:"general, team, a member's name or a ticket's id"`
	Thread  string `json:"thread,omitempty" help:"only this post's thread"`
	Before  string `json:"before,omitempty" help:"only what is older than this post"`
	Limit   int    `json:"limit,omitempty" help:"by default 50, at most 500"`
}

// Posts are a stretch of a channel, oldest first.
type Posts struct {
	Items []Post `json:"items"`
	More  bool   `json:"more" help:"there are older ones"`
}

// Stage is how far a ticket has come.
type Stage string

// The stages. The person's gates are StageSpec and StageSandbox.
const (
	StageOpen     Stage = "open"
	StageSpec     Stage = "spec"
	StageBuild    Stage = "build"
	StageReview   Stage = "review"
	StageSandbox  Stage = "sandbox"
	StageApproved Stage = "approved"
	StageDone     Stage = "done"
	StageDropped  Stage = "dropped"
)

// Stages lists the stages in order.
var Stages = []Stage{StageOpen, StageSpec, StageBuild, StageReview, StageSandbox, StageApproved, StageDone, StageDropped}

// Ticket is one piece of work.
type Ticket struct {
	ID       string    `json:"id"`
	Team     string    `json:"team"`
	Title    string    `json:"title"`
	Text     string    `json:"text,omitempty"`
	Stage    Stage     `json:"stage" help:"open, spec, build, review, sandbox, approved, done or dropped"`
	With     string    `json:"with,omitempty" help:"who must act next: a member's name, or you"`
	Spec     string    `json:"spec,omitempty"`
	Gate     string    `json:"gate,omitempty" help:"what an approval must name: the spec's digest or the sandbox's commit"`
	Engineer string    `json:"engineer,omitempty"`
	Builders []string  `json:"builders,omitempty" help:"all who have submitted work, and so may not review it"`
	Base     string    `json:"base,omitempty" help:"the commit of main that the work is compared with"`
	Commit   string    `json:"commit,omitempty" help:"what the engineer submitted"`
	Sandbox  string    `json:"sandbox,omitempty" help:"the reviewed commit, merged with main"`
	Branch   string    `json:"branch,omitempty" help:"the sandbox branch, on the team's machine"`
	Changes  string    `json:"changes,omitempty" help:"the reviewer's verdict and the changed files"`
	Promoted string    `json:"promoted,omitempty" help:"the commit of main that first had it"`
	Blocked  string    `json:"blocked,omitempty" help:"why its promotion waits"`
	Updated  time.Time `json:"updated"`
	Rev      int       `json:"rev"`
	Log      []Post    `json:"log,omitempty" help:"the end of its working log"`
}

// TicketRef names a ticket.
type TicketRef struct {
	TeamRef
	Ticket string `json:"ticket" help:"such as T-1"`
}

// NewTicket says what work is wanted.
type NewTicket struct {
	TeamRef
	Title string `json:"title"`
	Text  string `json:"text,omitempty" help:"what is wanted and why"`
}

// TicketText is a ticket, and words that go with a step.
type TicketText struct {
	TicketRef
	Text string `json:"text"`
}

// AssignTicket names a ticket's engineer.
type AssignTicket struct {
	TicketRef
	Engineer string `json:"engineer"`
}

// ReviewTicket is a reviewer's verdict.
type ReviewTicket struct {
	TicketText
	Commit string `json:"commit" help:"the commit that was checked"`
	Pass   bool   `json:"pass" help:"true merges it to the sandbox; false sends it back"`
}

// DecideTicket is the person's answer at a gate.
type DecideTicket struct {
	TicketRef
	Of   string `json:"of" help:"the ticket's gate, as it was when the person looked"`
	Text string `json:"text,omitempty" help:"with a rejection: what to change"`
}

// Workplace is where a member finds a ticket's files.
type Workplace struct {
	Dir    string `json:"dir"`
	Branch string `json:"branch,omitempty"`
	Commit string `json:"commit"`
	Main   string `json:"main" help:"the newest commit of main, to compare with or to merge"`
	Spec   string `json:"spec"`
}

// FetchTicket asks a team's machine for the commits of a ticket.
type FetchTicket struct {
	TicketRef
	Have []string `json:"have"`
}

// TicketCommits are a ticket, main's newest commit and what leads to both.
type TicketCommits struct {
	Ticket Ticket `json:"ticket"`
	Main   string `json:"main"`
	Pack   *Blob  `json:"pack,omitempty"`
}

// DeliverTicket brings an engineer's commits to the team's machine.
type DeliverTicket struct {
	TicketText
	Commit string `json:"commit"`
	Pack   *Blob  `json:"pack,omitempty"`
}

// MemberBriefing is what a member's process starts with.
type MemberBriefing struct {
	Prompt string `json:"prompt"`
	Note   string `json:"note"`
	Model  string `json:"model"`
}

// TeamsNow is every team with its tickets, less their texts.
type TeamsNow struct {
	Teams   []Team   `json:"teams"`
	Tickets []Ticket `json:"tickets"`
}

// The operations on teams. Of agents, only members may call them.
var (
	TeamUp = Declare[StartTeam, Team](Spec{Name: "team.up", Right: RightControl,
		Help: "Give a project its team, or apply changes to the role files."})
	TeamDown = Declare[TeamRef, Team](Spec{Name: "team.down", Right: RightControl, Destructive: true,
		Help: "Close a team's members. Channels, tickets, memory and work stay."})
	TeamSetMode = Declare[SetTeamMode, Team](Spec{Name: "team.mode", Right: RightControl,
		Help: "Say which of the members' requests are allowed without asking."})
	TeamList = Declare[None, []Team](Spec{Name: "team.list", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "List the teams and their members."})
	TeamWatch = DeclareFeed[None, TeamsNow](Spec{Name: "team.watch", ReadOnly: true,
		Help: "Follow the teams and their tickets. Each item has them all."})
	TeamAttend = DeclareFeed[On, None](Spec{Name: "team.attend", Right: RightControl,
		Help: "Say that a person is watching a machine's members, while the call lasts and for five minutes at most."})
	TeamHire = Declare[TeamText, Post](Spec{Name: "team.hire",
		Help: "Have a member draft a new role, which the person then confirms in the queue."})
	TeamDraft = Declare[RoleDraft, None](Spec{Name: "team.draft", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Put a new role before the person, who decides whether it joins the team."})
	TeamRemember = Declare[TeamText, None](Spec{Name: "team.remember", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Add one lasting fact to your memory, which you are given whenever you wake."})
	TeamBrief = Declare[TeamRef, MemberBriefing](Spec{Name: "team.brief", Right: RightControl, Agents: AnyAgent, ReadOnly: true, Internal: true,
		Help: "Get the calling member's role, memory and tickets."})
	TeamPost = Declare[NewPost, Post](Spec{Name: "team.post", Agents: AnyAgent, Tool: true,
		Help: "Post in a channel or answer in a thread. Nobody on the team sees anything else that you write."})
	TeamRead = Declare[ReadChannel, Posts](Spec{Name: "team.read", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "Read the newest posts of a channel or a thread."})
	TeamFollow = DeclareFeed[ReadChannel, Posts](Spec{Name: "team.follow", ReadOnly: true,
		Help: "Follow a channel or a thread: its newest posts, then those that arrive."})

	TicketsList = Declare[TeamRef, []Ticket](Spec{Name: "tickets.list", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "List a team's tickets."})
	TicketsShow = Declare[TicketRef, Ticket](Spec{Name: "tickets.show", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "Show a ticket with its spec and working log."})
	TicketsNew = Declare[NewTicket, Ticket](Spec{Name: "tickets.new", Agents: AnyAgent, Tool: true,
		Help: "Open a ticket, which goes to the product manager. It has no id while the team's machine is unreachable."})
	TicketsSpec = Declare[TicketText, Ticket](Spec{Name: "tickets.spec", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Write a ticket's whole spec, for the person to approve. Changing an approved spec stops the work until it is approved again."})
	TicketsAssign = Declare[AssignTicket, Ticket](Spec{Name: "tickets.assign", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Choose a ticket's engineer, who starts once its spec is approved."})
	TicketsCheckout = Declare[TicketRef, Workplace](Spec{Name: "tickets.checkout", Agents: AnyAgent, Tool: true,
		Help: "Switch your worktree to a ticket: an engineer gets its branch, a reviewer the submitted commit."})
	TicketsSubmit = Declare[TicketText, Ticket](Spec{Name: "tickets.submit", Agents: AnyAgent, Tool: true,
		Help: "Hand your committed work to the reviewer, saying what you did and how you tested it."})
	TicketsReview = Declare[ReviewTicket, Ticket](Spec{Name: "tickets.review", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Pass a submitted commit, which merges it to a sandbox branch for the person to approve, or send it back."})
	TicketsApprove = Declare[DecideTicket, Ticket](Spec{Name: "tickets.approve", Right: RightControl,
		Help: "Approve exactly the spec or the sandbox commit that is named."})
	TicketsReject = Declare[DecideTicket, Ticket](Spec{Name: "tickets.reject", Right: RightControl,
		Help: "Send a spec or a sandbox commit back."})
	TicketsPromote = Declare[TicketRef, Ticket](Spec{Name: "tickets.promote", Right: RightControl, Agents: AnyAgent, Tool: true,
		Help: "Bring an approved sandbox commit to main. Nothing is pushed."})
	TicketsDrop = Declare[TicketText, Ticket](Spec{Name: "tickets.drop", Right: RightControl, Agents: AnyAgent, Destructive: true, Tool: true,
		Help: "Give a ticket up, saying why. Its branches stay."})
	TicketsFetch = Declare[FetchTicket, TicketCommits](Spec{Name: "tickets.fetch", Right: RightControl, Agents: AnyAgent, Internal: true,
		Help: "Offer a member's machine the commits of a ticket."})
	TicketsDeliver = Declare[DeliverTicket, Ticket](Spec{Name: "tickets.deliver", Right: RightControl, Agents: AnyAgent, Internal: true,
		Help: "Take in the commits that tickets.submit sent here."})
)

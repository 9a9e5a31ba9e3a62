package api

import "time"

// MaxMachines is the size limit of a pool.
const MaxMachines = 64

// Machine is a member of the pool as this machine sees it.
type Machine struct {
	Name        string    `json:"name" help:"unique in the pool: machines that share a name get part of their id added"`
	ID          MachineID `json:"id"`
	Self        bool      `json:"self"`
	Online      bool      `json:"online"`
	Path        string    `json:"path" help:"direct or relay; empty for this machine and for one that is offline"`
	RoundTripMS float64   `json:"roundTripMs"`
	LastSeen    time.Time `json:"lastSeen,omitzero" help:"when an offline machine was last connected"`
	Problem     string    `json:"problem,omitempty" help:"why it is offline"`
	Version     string    `json:"version,omitempty"`
	Control     bool      `json:"control" help:"this machine controls it"`
	ControlsUs  bool      `json:"controlsUs" help:"it controls this machine"`
	Paired      bool      `json:"paired" help:"it was paired with this machine itself"`
	History     bool      `json:"history" help:"this machine's history is copied to it"`
	// Presence is what the machine said when it was last asked.
	*Presence
	Gone bool `json:"gone,omitempty" help:"in an event: it has left the pool"`
}

// Presence is how a machine is doing. It is asked for, and never stored.
type Presence struct {
	OS         string   `json:"os"`
	Arch       string   `json:"arch"`
	CPUs       int      `json:"cpus"`
	Load       float64  `json:"load" help:"the load average over one minute"`
	FreeMemory uint64   `json:"freeMemory" help:"bytes available without swapping"`
	Battery    *Battery `json:"battery" help:"null without one"`
	CLIs       []Kind   `json:"clis" help:"the agent CLIs that are installed"`
	Profiles   []string `json:"profiles" help:"the profiles that can be started"`
}

// Battery is the charge of a machine that has one.
type Battery struct {
	Percent   int  `json:"percent"`
	OnBattery bool `json:"onBattery" help:"it is not plugged in"`
}

// Blob names a file that one machine has sent or offered to another.
type Blob struct {
	Sum    string `json:"sum" help:"SHA-256, in hex"`
	Size   int64  `json:"size"`
	Ticket string `json:"ticket"`
}

// SetControl grants or withdraws control of the machine that serves the call.
type SetControl struct {
	On
	Who   string `json:"who" help:"the machine that gains or loses control"`
	Allow bool   `json:"allow"`
}

// RenameMachine names the machine that serves the call.
type RenameMachine struct {
	On
	Name string `json:"name"`
}

// RevokeMachine removes a machine from the pool for good.
type RevokeMachine struct {
	Name   string   `json:"name"`
	Keep   []string `json:"keep,omitempty" help:"machines that keep what the revoked one gave them"`
	DryRun bool     `json:"dryRun,omitempty" help:"only say what would happen"`
}

// Revoked is what a revocation did.
type Revoked struct {
	Machine     Machine  `json:"machine"`
	Dropped     []string `json:"dropped" help:"machines that were members only through it"`
	LostControl []string `json:"lostControl" help:"members that lose control which it had given them"`
}

// Pair is one side of a pairing.
type Pair struct {
	With      string `json:"with,omitempty" help:"an invite, or the name of a machine nearby; empty opens this machine"`
	Via       string `json:"via,omitempty" help:"a host at which to try the invite's port too"`
	OnlyHere  bool   `json:"onlyHere,omitempty" help:"share control of this machine, not of those it controls"`
	NoControl bool   `json:"noControl,omitempty" help:"neither side gets control"`
	NoHistory bool   `json:"noHistory,omitempty" help:"no history is copied between the two sides"`
}

// PairStep is one step of a pairing. Which it is shows in the field that is set.
type PairStep struct {
	Invite string `json:"invite,omitempty" help:"the window is open; give this to the other side"`
	Nearby string `json:"nearby,omitempty" help:"another machine that is open for pairing"`
	*PairQuestion
	Failed string `json:"failed,omitempty" help:"why an attempt failed; the window stays open"`
	Paired string `json:"paired,omitempty" help:"the new member's name"`
	Note   string `json:"note,omitempty"`
}

// PairQuestion is what a person confirms.
type PairQuestion struct {
	Code    string   `json:"code" help:"must be the same on both screens"`
	Machine string   `json:"machine" help:"what the other side calls itself"`
	Attempt string   `json:"attempt" help:"names this question in the answer"`
	Ours    []string `json:"ours" help:"these machines and theirs will control each other; empty for no control"`
	Theirs  []string `json:"theirs"`
	Joining []string `json:"joining" help:"the machines that come into this pool"`
	Joined  []string `json:"joined" help:"the machines of this pool that go into theirs"`
	History bool     `json:"history" help:"history will be copied"`
}

// PairAnswer answers a PairQuestion.
type PairAnswer struct {
	Attempt string `json:"attempt"`
	Yes     bool   `json:"yes"`
}

// Relay is a relay that the pool uses.
type Relay struct {
	ID        string   `json:"id"`
	Addresses []string `json:"addresses"`
	Connected bool     `json:"connected" help:"this machine can be reached through it"`
	Problem   string   `json:"problem,omitempty"`
}

// AddRelay redeems a relay's invite.
type AddRelay struct {
	Invite string `json:"invite" help:"what hesper-relay invite printed"`
}

// RemoveRelay names a relay.
type RemoveRelay struct {
	Relay string `json:"relay,omitempty" help:"part of its id or address; not needed if there is only one"`
}

// AuditEntry is something that another machine did here, or was refused.
type AuditEntry struct {
	Time      time.Time `json:"time"`
	Machine   string    `json:"machine"`
	MachineID MachineID `json:"machineId"`
	Caller    AgentID   `json:"caller,omitempty" help:"the agent that asked, if not a person"`
	Action    string    `json:"action"`
	Target    string    `json:"target,omitempty"`
	Outcome   string    `json:"outcome" help:"ok, or an error's code"`
}

// ReadAudit asks for the end of a machine's audit log.
type ReadAudit struct {
	On
	Limit int `json:"limit,omitempty" help:"by default 100"`
}

// The operations on the pool.
var (
	MachinesList = Declare[None, []Machine](Spec{Name: "machines.list", Agents: AnyAgent, ReadOnly: true, Tool: true,
		Help: "List the machines of the pool, with their load, free memory, battery and installed CLIs."})
	MachinesWatch = DeclareFeed[None, []Machine](Spec{Name: "machines.watch", Agents: AnyAgent, ReadOnly: true,
		Help: "Follow the list of machines: names, reachability and rights."})
	MachinesPresence = Declare[On, Presence](Spec{Name: "machines.presence", Right: RightMember, Agents: AnyAgent, ReadOnly: true, Internal: true,
		Help: "Ask a machine how it is doing."})
	MachinesControl = Declare[SetControl, None](Spec{Name: "machines.control", Right: RightControl,
		Help: "Let a member control a machine, or stop it."})
	MachinesRename = Declare[RenameMachine, Machine](Spec{Name: "machines.rename", Right: RightControl,
		Help: "Rename a machine."})
	MachinesRevoke = Declare[RevokeMachine, Revoked](Spec{Name: "machines.revoke", Destructive: true,
		Help: "Remove a machine from the pool for good."})
	MachinesAudit = Declare[ReadAudit, []AuditEntry](Spec{Name: "machines.audit", Right: RightControl, ReadOnly: true,
		Help: "Read what other machines did on a machine, oldest first."})
	MachinesNewKey = Declare[None, None](Spec{Name: "machines.newKey", Destructive: true,
		Help: "Give this machine a new identity, in no pool, from the daemon's next start."})
	PairRun = DeclareFeed[Pair, PairStep](Spec{Name: "pair.run",
		Help: "Pair with another machine. The window closes when this call ends."})
	PairConfirm = Declare[PairAnswer, None](Spec{Name: "pair.confirm",
		Help: "Say whether the codes match."})
	RelayAdd = Declare[AddRelay, Relay](Spec{Name: "relay.add",
		Help: "Test a relay, and have the whole pool use it."})
	RelayList = Declare[None, []Relay](Spec{Name: "relay.list", ReadOnly: true,
		Help: "List the pool's relays."})
	RelayRemove = Declare[RemoveRelay, Relay](Spec{Name: "relay.remove", Destructive: true,
		Help: "Have the whole pool stop using a relay."})
)

package api

import (
	"encoding/json"
	"time"
)

// Profile is a way to start an agent on one machine. Its environment may hold
// secrets, and never leaves that machine.
type Profile struct {
	Name       string `json:"name"`
	Kind       Kind   `json:"kind"`
	Program    string `json:"program"`
	Installed  bool   `json:"installed"`
	Unattended bool   `json:"unattended" help:"it does not prompt for permission"`
	Default    bool   `json:"default" help:"new uses it when none is named"`
}

// SettingsView is the settings in force.
type SettingsView struct {
	Settings json.RawMessage `json:"settings" help:"settings.json, with the defaults filled in"`
	Problems []string        `json:"problems" help:"files that are broken, each with its line"`
}

// Status is the state of this machine's daemon.
type Status struct {
	Version   string        `json:"version"`
	PID       int           `json:"pid"`
	Started   time.Time     `json:"started"`
	Machine   string        `json:"machine"`
	MachineID MachineID     `json:"machineId"`
	Paths     Paths         `json:"paths"`
	Agents    map[State]int `json:"agents" help:"the pool's agents by state"`
	Problems  []string      `json:"problems"`
}

// SSHAgent is the socket of the person's ssh-agent.
type SSHAgent struct {
	Socket string `json:"socket"`
}

// The operations on a machine's settings and daemon.
var (
	ProfilesList = Declare[On, []Profile](Spec{Name: "profiles.list", Right: RightControl, Agents: AnyAgent, ReadOnly: true,
		Help: "List a machine's profiles, and whether each one's CLI is installed there."})
	SettingsWatch = DeclareFeed[None, SettingsView](Spec{Name: "settings.watch", ReadOnly: true,
		Help: "Follow the settings in force."})
	NodeStatus = Declare[None, Status](Spec{Name: "node.status", Agents: AnyAgent, ReadOnly: true,
		Help: "Show this machine's daemon."})
	NodeSSHAgent = Declare[SSHAgent, None](Spec{Name: "node.sshAgent", Internal: true,
		Help: "Offer agents the ssh-agent of the person's current login."})
	NodeShutdown = Declare[None, None](Spec{Name: "node.shutdown",
		Help: "End this machine's daemon. Its agents keep running."})
)

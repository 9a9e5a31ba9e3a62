package api

// Forward is a port of this machine's loopback that leads to a port of
// another machine's.
type Forward struct {
	Machine     string    `json:"machine"`
	MachineID   MachineID `json:"machineId"`
	Port        int       `json:"port" help:"on the other machine"`
	LocalPort   int       `json:"localPort"`
	URL         string    `json:"url"`
	Connections int       `json:"connections" help:"open now"`
	Problem     string    `json:"problem,omitempty" help:"why it is not listening, or why the last connection failed"`
}

// ForwardRef names a forward. Removing one needs only LocalPort, or only the
// other two.
type ForwardRef struct {
	Machine   string `json:"machine,omitempty" help:"the name or id of the machine that has the server"`
	Port      int    `json:"port,omitempty" help:"the server's port"`
	LocalPort int    `json:"localPort,omitempty" help:"by default the same port if it is free here, and otherwise any"`
}

// The operations on this machine's forwards.
var (
	ForwardsList = Declare[None, []Forward](Spec{Name: "forwards.list", ReadOnly: true,
		Help: "List the local ports that lead to other machines."})
	ForwardsAdd = Declare[ForwardRef, Forward](Spec{Name: "forwards.add",
		Help: "Reach a port of another machine's loopback at a local port, until it is removed."})
	ForwardsRemove = Declare[ForwardRef, Forward](Spec{Name: "forwards.remove", Destructive: true,
		Help: "Remove a forward and end its connections."})
)

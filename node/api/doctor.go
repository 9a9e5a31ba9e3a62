package api

// Verdict is how a check came out.
type Verdict string

// The verdicts.
const (
	Healthy Verdict = "ok"
	Warning Verdict = "warning"
	Broken  Verdict = "failed"
)

// Check is one thing that doctor looked at.
type Check struct {
	Name    string  `json:"name"`
	Verdict Verdict `json:"status"`
	Detail  string  `json:"detail"`
	Cure    string  `json:"cure,omitempty"`
}

// Unless returns the fault c, or if all is fine a healthy check with that detail.
func (c Check) Unless(fine bool, detail string) Check {
	if fine {
		return Check{Name: c.Name, Verdict: Healthy, Detail: detail}
	}
	return c
}

// NodeDoctor checks the machine as the daemon and its agents see it.
var NodeDoctor = Declare[None, []Check](Spec{Name: "node.doctor", ReadOnly: true,
	Help: "Check the agent CLIs, the disk, the network and the other machines, with a cure for each fault."})

package move

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"hesper/node/agent"
	"hesper/node/api"
)

const (
	gigabyte = 1 << 30
	// Beyond this much, more free memory makes a machine no better for one more agent.
	ampleMemory = 16 * gigabyte
	lowBattery  = 15
)

// needs is what an agent asks of a machine. With neither a profile nor a kind,
// any agent CLI will do.
type needs struct {
	profile string
	kind    api.Kind
	// homes are the machines that have the project. With onlyHomes no other can get it.
	homes     map[api.MachineID]string
	onlyHomes bool
}

func (m *Mover) needsOf(r agent.Record) needs {
	p, _ := m.Projects.Get(r.ProjectID)
	return needs{profile: r.Profile, kind: r.Kind, homes: p.Paths}
}

// unfit says why a machine cannot take the agent, or returns "".
func (n needs) unfit(m api.Machine) string {
	switch {
	case m.Presence == nil:
		return "is unreachable"
	case n.profile != "" && !slices.Contains(m.Profiles, n.profile):
		return "cannot start the profile " + n.profile
	case n.profile == "" && n.kind != "" && n.kind != api.Shell && !slices.Contains(m.CLIs, n.kind):
		return "lacks " + string(n.kind)
	case n.profile == "" && n.kind == "" && len(m.CLIs) == 0:
		return "has no agent CLI"
	case n.onlyHomes && n.homes[m.ID] == "":
		return "lacks the project"
	}
	return ""
}

// score weighs spare memory and idle cores alike. Running short of memory or of
// charge outweighs both, and having the project only breaks near ties.
func (n needs) score(m api.Machine) float64 {
	idle := float64(m.CPUs) - m.Load
	score := float64(min(m.FreeMemory, ampleMemory))/ampleMemory + max(-1, min(idle, 8)/8)
	if m.FreeMemory < gigabyte {
		score -= 3
	}
	if m.Battery != nil && m.Battery.OnBattery {
		if score -= 2; m.Battery.Percent <= lowBattery {
			score -= 4
		}
	}
	if n.homes[m.ID] != "" {
		score += 0.15
	}
	return score
}

// choose picks the best of machines for an agent, and says why.
func choose(machines []api.Machine, n needs) (api.MachineID, string, error) {
	var fit []api.Machine
	var others []string
	for _, m := range machines {
		if why := n.unfit(m); why != "" {
			others = append(others, m.Name+" "+why)
		} else {
			fit = append(fit, m)
		}
	}
	if len(fit) == 0 {
		return "", "", api.Errorf(api.Unavailable, "no machine can take it: %s", cmp.Or(strings.Join(others, "; "), "this one controls no other")).
			WithHint("`hesperctl machines` lists them")
	}
	slices.SortStableFunc(fit, func(a, b api.Machine) int { return cmp.Compare(n.score(b), n.score(a)) })
	why := fmt.Sprintf("chose %s (%s)", fit[0].Name, describe(fit[0]))
	if len(fit) > 1 {
		why += fmt.Sprintf(" over %s (%s)", fit[1].Name, describe(fit[1]))
	}
	return fit[0].ID, strings.Join(append([]string{why}, others[:min(len(others), 5)]...), "; "), nil
}

func describe(m api.Machine) string {
	power := "on mains"
	if m.Battery != nil && m.Battery.OnBattery {
		power = fmt.Sprintf("on battery at %d%%", m.Battery.Percent)
	}
	return fmt.Sprintf("%.1f GB free, load %.1f on %d cores, %s", float64(m.FreeMemory)/gigabyte, m.Load, m.CPUs, power)
}

// occupy counts one more agent against a machine, so that a drain spreads out.
func occupy(machines []api.Machine, id api.MachineID) {
	for _, m := range machines {
		if m.ID == id && m.Presence != nil {
			m.FreeMemory -= min(m.FreeMemory, gigabyte/2)
			m.Load += 0.5
		}
	}
}

// Package doctor checks a machine as the daemon and its agents see it, which
// under a service manager is not how a terminal does.
package doctor

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/disk"

	"hesper/node/agent"
	"hesper/node/api"
	"hesper/node/driver"
)

const (
	checksTake = 20 * time.Second
	lowDisk    = 1 << 30
)

// Doctor serves node.doctor.
type Doctor struct {
	Paths    api.Paths
	Router   *api.Router
	Launcher *agent.Launcher
	NoMDNS   bool
}

// Serve registers the operation.
func (d Doctor) Serve() {
	api.NodeDoctor.Handle(d.Router, func(ctx context.Context, _ api.None) ([]api.Check, error) {
		ctx, cancel := context.WithTimeout(ctx, checksTake)
		defer cancel()
		d.Launcher.Login.Forget() // the person may have just cured something
		groups := []func(context.Context) []api.Check{d.cli(api.Claude), d.cli(api.Codex), d.cli(api.OpenCode), d.system, d.pool}
		found := make([][]api.Check, len(groups))
		var all sync.WaitGroup
		for i, group := range groups {
			all.Go(func() { found[i] = group(ctx) })
		}
		all.Wait()
		return slices.Concat(found...), nil
	})
}

var logins = map[api.Kind]string{api.Claude: "claude auth login", api.Codex: "codex login", api.OpenCode: "opencode auth login"}

func (d Doctor) cli(kind api.Kind) func(context.Context) []api.Check {
	return func(ctx context.Context) []api.Check {
		name := string(kind)
		profile, err := d.Launcher.Choose(ctx, "", kind)
		if err != nil {
			return []api.Check{{Name: name, Verdict: api.Broken, Detail: err.Error(), Cure: "correct defaults.kinds in settings.json"}}
		}
		drv, place, err := d.Launcher.Place(ctx, profile, d.Paths.Home)
		if err != nil {
			return []api.Check{{Name: name, Verdict: api.Warning, Detail: "not on the PATH of your login shell",
				Cure: "to use it, install it, or give its path in profiles.json"}}
		}
		version, err := place.Subcommand(ctx, "--version").CombinedOutput()
		if err != nil {
			return []api.Check{{Name: name, Verdict: api.Broken, Detail: fmt.Sprintf("--version failed: %v: %s", err, api.Line(string(version), 200)), Cure: "install it again"}}
		}
		porter, knows := drv.(driver.Porter)
		return []api.Check{api.Check{Name: name, Verdict: api.Broken, Detail: api.Line(string(version), 80) + ", not logged in", Cure: "run `" + logins[kind] + "`"}.
			Unless(!knows || !porter.LoggedOut(ctx, place), api.Line(string(version), 80))}
	}
}

func (d Doctor) system(ctx context.Context) []api.Check {
	checks := []api.Check{checkGit(ctx)}
	if usage, err := disk.UsageWithContext(ctx, d.Paths.State); err == nil {
		free := fmt.Sprintf("%.1f GB free for %s", float64(usage.Free)/1e9, d.Paths.State)
		checks = append(checks, api.Check{Name: "disk", Verdict: api.Warning, Detail: free, Cure: "free some space; the recordings folder there can be emptied"}.
			Unless(usage.Free > lowDisk, free))
	}
	if runtime.GOOS == "darwin" {
		checks = append(checks, api.Check{Name: "keychain", Verdict: api.Broken, Detail: "locked, so the agent CLIs cannot read their logins",
			Cure: "run `security unlock-keychain`, and `hesperctl setup` from the Mac's own desktop"}.
			Unless(exec.CommandContext(ctx, "/usr/bin/security", "show-keychain-info").Run() == nil, "unlocked"))
	}
	return checks
}

// checkGit wants 2.38, which brought `merge-tree --write-tree`. Checkpoints alone
// need 2.35, for `ls-files --sparse`.
func checkGit(ctx context.Context) api.Check {
	const cure = "install git 2.38 or later"
	said, err := exec.CommandContext(ctx, "git", "--version").Output()
	version := api.Line(string(said), 80)
	var major, minor int
	if err == nil {
		_, err = fmt.Sscanf(version, "git version %d.%d", &major, &minor)
	}
	if err != nil {
		return api.Check{Name: "git", Verdict: api.Broken, Detail: "the daemon cannot run git", Cure: cure}
	}
	return api.Check{Name: "git", Verdict: api.Broken, Detail: version + " is too old for checkpoints, moves or merges", Cure: cure}.
		Unless(major > 2 || major == 2 && minor >= 38, version)
}

func (d Doctor) pool(ctx context.Context) (checks []api.Check) {
	machines, _ := api.MachinesList.Call(ctx, d.Router, api.None{})
	if len(machines) > 1 && !d.NoMDNS { // one that has never paired sends nothing
		err := multicast()
		checks = append(checks, api.Check{Name: "multicast", Verdict: api.Warning, Detail: fmt.Sprint(err),
			Cure: "on a Mac, allow Hesper under Privacy & Security, Local Network; without multicast, use staticAddresses or a relay"}.Unless(err == nil, "can be sent"))
	}
	for _, m := range machines {
		switch name := "machine " + m.Name; {
		case m.Self:
		case !m.Online:
			checks = append(checks, api.Check{Name: name, Verdict: api.Warning, Detail: strings.TrimSuffix("offline: "+m.Problem, ": "),
				Cure: "check that it is on and that its firewall admits hesperd; on another network it needs a relay"})
		default:
			checks = append(checks, api.Check{Name: name, Verdict: api.Warning, Detail: fmt.Sprintf("runs %s, and this machine %s", m.Version, api.Version),
				Cure: "update the older, and run `hesperctl daemon restart` there"}.Unless(m.Version == api.Version, "online, "+m.Path))
		}
	}
	relays, _ := api.RelayList.Call(ctx, d.Router, api.None{})
	for _, relay := range relays {
		where := strings.Join(relay.Addresses, " ")
		checks = append(checks, api.Check{Name: "relay", Verdict: api.Broken, Detail: where + ": " + relay.Problem,
			Cure: "check that it runs and that its port is open; if it no longer knows this pool, add a new invite"}.Unless(relay.Connected, where))
	}
	return checks
}

// multicast sends an mDNS message that asks nothing.
func multicast() error {
	conn, err := net.ListenMulticastUDP("udp4", nil, &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353})
	if err != nil {
		return err
	}
	defer conn.Close()
	_, err = conn.WriteToUDP(make([]byte, 12), &net.UDPAddr{IP: net.IPv4(224, 0, 0, 251), Port: 5353})
	return err
}

package pool

import (
	"context"
	"runtime"
	"slices"
	"sync"
	"time"

	"github.com/shirou/gopsutil/v4/load"
	"github.com/shirou/gopsutil/v4/mem"

	"hesper/node/api"
	"hesper/transport"
)

// listPatience is how long a listing waits for a slow member's presence.
const listPatience = 1500 * time.Millisecond

// Presence asks a member, or this machine, how it is doing.
func (p *Pool) Presence(ctx context.Context, id api.MachineID) (api.Presence, error) {
	presence, err := api.MachinesPresence.Call(api.AsDaemon(ctx), p.cfg.Router, api.At(id))
	if err != nil {
		return presence, err
	}
	v := &p.view
	v.refreshing.Lock()
	defer v.refreshing.Unlock()
	v.mu.Lock()
	defer v.mu.Unlock()
	if m, ok := v.machines[id]; ok {
		m.Presence = new(presence)
		v.machines[id] = m
	}
	return presence, nil
}

func (p *Pool) presence(ctx context.Context, _ api.On) (api.Presence, error) {
	presence := api.Presence{
		OS: runtime.GOOS, Arch: runtime.GOARCH, CPUs: runtime.NumCPU(), Battery: ReadBattery(), CLIs: []api.Kind{}, Profiles: []string{},
	}
	if average, err := load.AvgWithContext(ctx); err == nil {
		presence.Load = average.Load1
	}
	if memory, err := mem.VirtualMemoryWithContext(ctx); err == nil {
		presence.FreeMemory = memory.Available
	}
	profiles, _ := api.ProfilesList.Call(api.AsDaemon(ctx), p.cfg.Router, api.On{})
	for _, profile := range profiles {
		if !profile.Installed {
			continue
		}
		presence.Profiles = append(presence.Profiles, profile.Name)
		if profile.Kind != api.Shell && !slices.Contains(presence.CLIs, profile.Kind) {
			presence.CLIs = append(presence.CLIs, profile.Kind)
		}
	}
	return presence, nil
}

// list is Members with fresh presence and round trips.
func (p *Pool) list(ctx context.Context, _ api.None) ([]api.Machine, error) {
	ctx, cancel := context.WithTimeout(ctx, listPatience)
	defer cancel()
	var asking sync.WaitGroup
	for _, m := range p.Members() {
		asking.Go(func() { _, _ = p.Presence(ctx, m.ID) })
		if host := p.network.host.Load(); host != nil {
			asking.Go(func() { host.Measure(ctx, transport.ID(m.ID)) })
		}
	}
	asking.Wait()
	return p.Members(), nil
}

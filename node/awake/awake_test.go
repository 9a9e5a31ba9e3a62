package awake

import (
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"hesper/node/api"
)

func TestGuardFollowsWorkAndBattery(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		type world struct {
			off, unplugged bool
			percent        int
			state          api.State
		}
		var (
			mu    sync.Mutex
			now   world
			holds int
		)
		read := func() world { mu.Lock(); defer mu.Unlock(); return now }
		add := func(n int) int { mu.Lock(); defer mu.Unlock(); holds += n; return holds }
		guard := &Guard{
			Enabled: func() bool { return !read().off },
			States:  func() []api.State { return []api.State{api.Done, read().state} },
			Battery: func() *api.Battery { return &api.Battery{Percent: read().percent, OnBattery: read().unplugged} },
			Inhibit: func() (func(), error) { add(1); return func() { add(-1) }, nil },
		}
		now.state = api.Idle
		go func() { _ = guard.Run(t.Context()) }()
		for _, step := range []struct {
			what  string
			world world
			after time.Duration
			holds int
		}{
			{"idle", world{state: api.Idle}, 0, 0},
			{"at work on mains", world{state: api.Working}, 0, 1},
			{"between turns", world{state: api.Done}, linger / 2, 1},
			{"finished", world{state: api.Done}, linger, 0},
			{"at work on 21%", world{unplugged: true, percent: 21, state: api.Working}, 0, 1},
			{"at work on 20%", world{unplugged: true, percent: 20, state: api.Working}, batteryInterval, 0},
			{"plugged in again", world{percent: 20, state: api.Working}, batteryInterval, 1},
			{"asking on mains", world{state: api.Approval}, time.Hour, 1},
			{"asking on battery", world{unplugged: true, percent: 90, state: api.Approval}, batteryInterval, 0},
			{"at work again", world{state: api.Working}, 0, 1},
			{"switched off", world{off: true, state: api.Working}, 0, 0},
		} {
			mu.Lock()
			now = step.world
			mu.Unlock()
			guard.Changed()
			time.Sleep(step.after) // on the bubble's clock
			synctest.Wait()
			if got := add(0); got != step.holds {
				t.Fatalf("%s: %d holds, want %d", step.what, got, step.holds)
			}
		}
	})
}

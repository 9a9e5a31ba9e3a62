package nodetest

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"
)

// Link describes a slow cable. Each direction has this delay and this rate.
type Link struct {
	// Delay is one way: a round trip takes twice as long.
	Delay time.Duration
	// Mbit is the rate in megabits a second; 0 is unlimited.
	Mbit float64
	// Buffer is how much may queue for the rate before frames are dropped. The
	// default of 200 ms is as bloated as a home router.
	Buffer time.Duration
}

// Slow puts link between the machine and its first network, for good. Frames
// pass through this process, because not every kernel has netem.
func (m *Machine) Slow(link Link) {
	m.t.Helper()
	NeedNamespaces(m.t)
	lab, p := m.lab, m.ports[0]
	// The far tap takes the port's place, so it is named to match partitions.
	bridge, near, far := fmt.Sprint("slow", lab.next()), fmt.Sprint("tap", lab.next()), p.name+"t"
	nearTap, err := lab.fabric.openTap(near)
	must(m.t, err)
	farTap, err := lab.fabric.openTap(far)
	must(m.t, err)
	var carriers sync.WaitGroup
	carriers.Go(func() { link.carry(farTap, nearTap) })
	carriers.Go(func() { link.carry(nearTap, farTap) })
	m.t.Cleanup(func() {
		_, _ = nearTap.Close(), farTap.Close()
		carriers.Wait()
	})
	lab.ip(lab.fabric, `link add name %[1]s up type bridge mcast_snooping 0
link set dev %[2]s up txqueuelen 10000 master %[1]s
link set dev %[3]s up txqueuelen 10000 master %[4]s
link set dev %[5]s master %[1]s`, bridge, near, far, p.network.bridge, p.name)
}

// carry moves frames in one direction until from is closed.
func (link Link) carry(to io.Writer, from io.Reader) {
	type frame struct {
		data []byte
		due  time.Time
	}
	inFlight := make(chan frame, 1<<16)
	go func() {
		defer close(inFlight)
		buffer := make([]byte, 1<<16)
		var free time.Time // when the cable has sent all that it has accepted
		for {
			size, err := from.Read(buffer)
			if err != nil {
				return
			}
			now := time.Now()
			if free.Before(now) {
				free = now
			}
			if free.Sub(now) > cmp.Or(link.Buffer, 200*time.Millisecond) {
				continue
			}
			if link.Mbit > 0 {
				free = free.Add(time.Duration(float64(size*8) / link.Mbit * float64(time.Microsecond)))
			}
			inFlight <- frame{slices.Clone(buffer[:size]), free.Add(link.Delay)}
		}
	}()
	for f := range inFlight {
		sleepUntil(f.due)
		_, _ = to.Write(f.data) // a cable may lose frames
	}
}

package transport

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/libp2p/go-libp2p/core/network"

	"hesper/transport/frame"
)

const (
	helloProtocol = "/hesper/hello/1"
	helloTimeout  = 10 * time.Second
	// probeTimeout is how long a doubted connection has to show that it lives.
	probeTimeout = 1500 * time.Millisecond
)

// wire numbers the peer protocols as a whole. Two releases work together when
// neither is below the other's Oldest.
type wire struct {
	Current int    `json:"wire"`
	Oldest  int    `json:"oldest"`
	Version string `json:"version"`
}

func (h *Host) wire() wire { return wire{Current: 1, Oldest: 1, Version: h.cfg.Version} }

// check says which side to upgrade if ours cannot talk to theirs.
func (ours wire) check(theirs wire) error {
	switch {
	case theirs.Current < ours.Oldest:
		return fmt.Errorf("it runs Hesper %s, too old for %s here: upgrade it", printable(theirs.Version), ours.Version)
	case ours.Current < theirs.Oldest:
		return fmt.Errorf("it runs Hesper %s, too new for %s here: upgrade this machine", printable(theirs.Version), ours.Version)
	}
	return nil
}

// hello is what the dialler of a connection sends first, and the answer.
type hello struct {
	wire
	Instance string          `json:"instance"`
	Refusal  refusal         `json:"refusal,omitempty"`
	Farewell json.RawMessage `json:"farewell,omitempty"`
}

type refusal string

const (
	refusedStranger refusal = "stranger"
	refusedTwin     refusal = "twin"
)

// TwinProblem is a [Link]'s problem when the member already talks to our key.
const TwinProblem = "another running machine has this machine's key: run `hesperctl pair --new-key` on the copy"

func (r refusal) problem() string {
	if r == refusedTwin {
		return TwinProblem
	}
	return "it does not count this machine as a member: pair again"
}

func (h *Host) hello() hello { return hello{wire: h.wire(), Instance: h.instance} }

// exchange says hello on conn and times the answer.
func (l *link) exchange(ctx context.Context, conn network.Conn, timeout time.Duration) (answer hello, roundTrip time.Duration, err error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	start := time.Now()
	s, err := openOn(ctx, conn, helloProtocol)
	if err != nil {
		return hello{}, 0, err
	}
	defer s.Close()
	defer context.AfterFunc(ctx, func() { _ = s.Reset() })()
	if err = frame.Write(s, l.h.hello()); err == nil {
		err = frame.Read(s, &answer)
	}
	return answer, time.Since(start), err
}

// greet turns a connection that we dialled into a path, or closes it.
func (l *link) greet(conn network.Conn) {
	answer, roundTrip, err := l.exchange(l.ctx, conn, helloTimeout)
	switch {
	case err != nil:
		l.refuse("it answers, then hangs up: it may not know this machine yet")
	case answer.Refusal != "":
		l.refuse(answer.Refusal.problem())
		if answer.Farewell != nil {
			l.h.cfg.OnFarewell(l.id, answer.Farewell)
		}
	case l.accept(conn, answer, roundTrip) == "":
		return
	}
	l.h.hangUp(conn)
}

func (l *link) refuse(problem string) {
	l.update(func() { l.refused, l.state.Problem = true, problem })
}

// accept makes conn a path, unless its far end is a release that we cannot
// talk to or a second machine with the member's key.
func (l *link) accept(conn network.Conn, theirs hello, roundTrip time.Duration) refusal {
	if l.pathOn(conn) != nil {
		return ""
	}
	if err := l.h.wire().check(theirs.wire); err != nil {
		l.refuse(err.Error())
		return refusedStranger
	}
	rival := func(p *path) bool { return p.instance != theirs.Instance }
	if l.findPath(rival) != nil {
		l.probe(rival)
	}
	l.h.trust(l.peer)
	var verdict refusal
	l.update(func() {
		if slices.ContainsFunc(l.paths, func(p *path) bool { return rival(p) && !p.conn.IsClosed() }) {
			verdict = refusedTwin
			return
		}
		l.state.Version = printable(theirs.Version)
		l.paths = append(l.paths, &path{conn: conn, instance: theirs.Instance, roundTrip: roundTrip, better: make(chan struct{})})
	})
	l.wake.raise()
	// A member dials when it has no path, so the ones we hold are in doubt.
	// The probe also times a connection that the other end dialled.
	go l.probe(func(p *path) bool { return p.conn != conn || roundTrip == 0 })
	return verdict
}

// probe times the chosen paths and closes those that are silent.
func (l *link) probe(choose func(*path) bool) {
	l.h.mu.Lock()
	paths := slices.Clone(l.paths)
	l.h.mu.Unlock()
	var probes sync.WaitGroup
	for _, p := range paths {
		if !choose(p) {
			continue
		}
		l.h.mu.Lock()
		timeout := probeTimeout + 2*p.roundTrip
		if p.roundTrip == 0 {
			timeout = helloTimeout
		}
		l.h.mu.Unlock()
		probes.Go(func() {
			answer, roundTrip, err := l.exchange(l.ctx, p.conn, timeout)
			if err != nil || answer.Refusal != "" {
				_ = p.conn.Close()
			}
			l.update(func() { p.roundTrip = roundTrip })
		})
	}
	probes.Wait()
}

// Measure brings the round trip in Link(id) up to date.
func (h *Host) Measure(ctx context.Context, id ID) {
	if l, best := h.bestPath(id); best != nil {
		if _, roundTrip, err := l.exchange(ctx, best.conn, helloTimeout); err == nil {
			l.update(func() { best.roundTrip = roundTrip })
		}
	}
}

// answerHello accepts a member, and tells anyone else to go away.
func (h *Host) answerHello(s network.Stream) {
	defer s.Close()
	_ = s.SetDeadline(time.Now().Add(helloTimeout))
	var theirs hello
	if frame.Read(s, &theirs) != nil {
		return
	}
	conn, answer := s.Conn(), h.hello()
	if l := h.linkTo(conn.RemotePeer()); l != nil {
		// A mismatch of releases needs no refusal: the caller sees ours.
		verdict := l.accept(conn, theirs, 0)
		if verdict == refusedTwin {
			answer.Refusal = verdict
		}
		if verdict == "" {
			_ = frame.Write(s, answer)
			return
		}
	} else {
		answer = hello{Refusal: refusedStranger}
		h.mu.Lock()
		if _, former := h.former[idOfPeer(conn.RemotePeer())]; former {
			answer.Farewell = h.farewell
		}
		h.mu.Unlock()
	}
	_ = frame.Write(s, answer)
	_, _ = io.CopyN(io.Discard, s, 1) // Closing first would discard the answer.
	h.hangUp(conn)
}

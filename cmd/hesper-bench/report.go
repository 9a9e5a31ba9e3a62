package main

import (
	"fmt"
	"math"
	"strconv"
	"strings"
)

// row is one figure of ours, beside a peer's from the same run if there is one.
type row struct {
	what   string
	unit   string // of both figures, such as "µs" or "MB/s"
	ours   float64
	peer   string
	theirs float64
	target target // the zero value sets none
}

func (b *bench) report(r row) { b.rows = append(b.rows, r) }

type target struct {
	text string
	met  func(ours, theirs float64) bool
}

// atLeastTimes wants our figure to be at least k times the peer's.
func atLeastTimes(k float64) target {
	return target{"≥ " + figure(k) + "×", func(ours, theirs float64) bool { return ours >= k*theirs }}
}

// atMostTimes wants our figure to be at most k times the peer's.
func atMostTimes(k float64) target {
	return target{"≤ " + figure(k) + "×", func(ours, theirs float64) bool { return ours <= k*theirs }}
}

// atMostAbove wants our figure to exceed the peer's by at most d.
func atMostAbove(d float64) target {
	return target{"≤ peer + " + figure(d), func(ours, theirs float64) bool { return ours <= theirs+d }}
}

// atMost wants our figure to be at most limit.
func atMost(limit float64) target {
	return target{"≤ " + figure(limit), func(ours, _ float64) bool { return ours <= limit }}
}

func table(rows []row) string {
	if len(rows) == 0 {
		return ""
	}
	var out strings.Builder
	out.WriteString("| | Hesper | Peer | Ratio | Target | |\n|---|--:|---|--:|---|---|\n")
	for _, r := range rows {
		var peer, ratio, verdict string
		if r.peer != "" {
			peer = fmt.Sprintf("%s %s, %s", figure(r.theirs), r.unit, r.peer)
		}
		if r.peer != "" && r.theirs != 0 {
			ratio = figure(r.ours/r.theirs) + "×"
		}
		if r.target.met != nil {
			if verdict = "**missed**"; r.target.met(r.ours, r.theirs) {
				verdict = "met"
			}
		}
		fmt.Fprintf(&out, "| %s | %s %s | %s | %s | %s | %s |\n", r.what, figure(r.ours), r.unit, peer, ratio, r.target.text, verdict)
	}
	return out.String() + "\n"
}

// figure keeps three significant digits, and all of a larger whole number.
func figure(v float64) string {
	if math.Abs(v) < 100 {
		v, _ = strconv.ParseFloat(strconv.FormatFloat(v, 'g', 3, 64), 64)
		return strconv.FormatFloat(v, 'f', -1, 64)
	}
	return strconv.FormatFloat(v, 'f', 0, 64)
}

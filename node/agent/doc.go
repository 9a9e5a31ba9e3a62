// Package agent runs this machine's agents and tracks the pool's.
//
// The [Host] owns the records of the agents that live here. A record says what
// is wanted (running, stopped, asleep) before anything is done about it, so a
// daemon that starts after a crash or a reboot only has to make that true.
//
// The [Roster] is every agent of the pool. Only an agent's host writes its
// entry, so the entries of other machines may be stale, and say so.
//
// The [Starter] turns a request for a new agent into one on the right machine.
// Parts built on agents take part through the hooks of Host and Starter.
package agent

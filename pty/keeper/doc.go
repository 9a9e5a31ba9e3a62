// Package keeper runs one agent on a PTY in a small detached process, and is
// the client of that process.
//
// One folder is one run of an agent. It holds the keeper's socket, a numbered
// journal of events and, afterwards, the final screen. The keeper outlives
// whoever started it and exits once its agent has; Follow and ReadScreen work
// the same before and after. Whoever chose the folder removes it.
//
// A keeper knows nothing about agent kinds. Old keepers outlive an upgrade, so
// the protocol and the files only ever gain fields.
//
// The journal is not synced to disk: a power cut may lose its tail, which
// readers see as an exit marked Lost.
package keeper

// Package move hands agents from one machine to another, and keeps checkpoints
// of their work.
//
// A move has one deciding step: the source stores a signed claim that names the
// target. Before it, the source ships the work twice, ahead while the agent
// still runs and again once it has stopped, and the target stores that it is
// prepared. The target then asks the source for its decision until it gets one.
// A source that has no claim and is not in the middle of that move, as after a
// restart, answers that the move is off, and can never decide otherwise.
//
// Either side may die at any point. The source resumes each suspended agent
// that no claim has taken from it; the target carries on from what it stored.
package move

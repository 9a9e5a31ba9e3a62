// Package api is the contract between a node and everything that talks to it.
//
// An operation is declared once, as a package variable made by [Declare] or
// [DeclareFeed]. The part that owns it serves it with Handle, and everyone else
// uses Call with an [Invoker]: a [Client] on a connection, or the [Router] in
// the daemon. The router checks rights and carries a call to the machine that
// its parameters name, so a handler is written for its own machine only.
//
// Fields of parameters carry a `help` tag, and are optional if their JSON tag
// says omitempty or omitzero.
//
// The wire format is JSON-RPC 2.0, one message a line. A request may carry an
// idempotency "key". Before its result, a call may receive notifications
// {"method":"$/item","params":{"id":ID,"item":…}}: the items of a feed, or a
// [Step] of progress. {"method":"$/cancel","params":{"id":ID}} ends a call.
// An error's "data" is an [Error].
package api

// Package opencode drives OpenCode through a plugin that is loaded for one
// process. The plugin reports events as hooks, and keeps one hook waiting as a
// mailbox for prompts and answers, which therefore need no typing and no port.
package opencode

import "hesper/node/driver"

// Driver is the driver of OpenCode.
type Driver struct{}

var _ driver.Driver = Driver{}

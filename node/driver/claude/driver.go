// Package claude drives Claude Code. Its state comes from OSC 7501 and its
// detail from hooks, given per process with --settings. A permission hook waits
// for Hesper's answer while the dialog stays usable in the terminal.
package claude

import "hesper/node/driver"

// Driver is the driver of Claude Code.
type Driver struct{}

var _ driver.Driver = Driver{}

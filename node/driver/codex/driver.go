// Package codex drives Codex. Its state comes from OSC 7501, its detail from
// hooks given per process with -c, and its errors from the rollout file. A
// waiting hook would freeze its dialog, so requests are answered with keys.
package codex

import "hesper/node/driver"

// Driver is the driver of Codex.
type Driver struct{}

var _ driver.Driver = Driver{}

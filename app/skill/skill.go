// Package skill holds the skill that teaches an agent to use the pool.
package skill

import _ "embed" // for Text

// Text is the content of SKILL.md.
//
//go:embed SKILL.md
var Text string

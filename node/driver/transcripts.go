package driver

import "hesper/node/driver/transcript"

// A Chronicler is a [Driver] whose CLI keeps conversations that can be read.
type Chronicler interface {
	Transcripts(Place) transcript.Store
}

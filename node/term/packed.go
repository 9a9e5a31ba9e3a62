package term

import (
	"bytes"
	"fmt"
	"io"
	"sync"

	"github.com/klauspost/compress/zstd"

	"hesper/pty/attach"
)

// A stream between daemons opens with one packed frame, which holds the
// keeper's frames up to the first redraw. A coloured screen is larger than what
// TCP sends at once after a pause, and would cost a second round trip.
const framePacked attach.FrameKind = 'Z'

// maxPacked is more than the frames that one packed frame holds.
const maxPacked = 2 * attach.MaxFrame

var (
	packer = sync.OnceValues(func() (*zstd.Encoder, error) {
		return zstd.NewWriter(nil, zstd.WithEncoderConcurrency(1), zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithWindowSize(128<<10))
	})
	unpacker = sync.OnceValues(func() (*zstd.Decoder, error) {
		return zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxMemory(maxPacked))
	})
)

// copyPacked copies what a keeper sends, with the opening packed.
func copyPacked(dst io.Writer, keeper io.Reader) error {
	frames := attach.NewReader(keeper)
	var opening []byte
	for kind := attach.FrameWelcome; kind == attach.FrameWelcome; {
		var payload []byte
		var err error
		if kind, payload, err = frames.Next(); err != nil {
			return err
		}
		opening = attach.AppendFrame(opening, kind, payload)
	}
	encoder, err := packer()
	if err != nil {
		return err
	}
	if _, err := dst.Write(attach.AppendFrame(nil, framePacked, encoder.EncodeAll(opening, nil))); err != nil {
		return err
	}
	_, err = io.Copy(dst, frames.Rest())
	return err
}

// unpack undoes copyPacked. A refusal, which is not packed, passes as it is.
func unpack(src io.Reader) (io.Reader, error) {
	frames := attach.NewReader(src)
	frames.Limit = maxPacked
	kind, payload, err := frames.Next()
	if err != nil {
		return nil, err
	}
	if kind != framePacked {
		return io.MultiReader(bytes.NewReader(attach.AppendFrame(nil, kind, payload)), frames.Rest()), nil
	}
	decoder, err := unpacker()
	if err != nil {
		return nil, err
	}
	opening, err := decoder.DecodeAll(payload, nil)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", attach.ErrFrame, err)
	}
	return io.MultiReader(bytes.NewReader(opening), frames.Rest()), nil
}

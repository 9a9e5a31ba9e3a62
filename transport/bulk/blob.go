package bulk

import (
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"regexp"

	"hesper/transport/frame"
)

// Blob names a file in transit. Transfers of equal content resume one another;
// the ticket keeps their results apart.
type Blob struct {
	Sum    string `json:"sum"`
	Size   int64  `json:"size"`
	Ticket string `json:"ticket"`
}

var blobName = regexp.MustCompile(`^[0-9a-f]{64}\.[A-Z2-7]{26}$`)

// check makes sure that a peer's Blob is fit to be part of a file name.
func (b Blob) check() error {
	if !blobName.MatchString(b.Sum+"."+b.Ticket) || b.Size < 0 {
		return &Failure{Reason: "malformed transfer"}
	}
	return nil
}

// Describe reads the first size bytes of src and names them.
func Describe(src io.ReaderAt, size int64) (Blob, error) {
	sum := sha256.New()
	if _, err := io.CopyN(sum, io.NewSectionReader(src, 0, size), size); err != nil {
		return Blob{}, err
	}
	return Blob{Sum: hex.EncodeToString(sum.Sum(nil)), Size: size, Ticket: rand.Text()[:26]}, nil
}

// Failure is an error that trying again will not cure, unlike a lost stream.
type Failure struct {
	Reason   string `json:"reason"`
	TooLarge bool   `json:"tooLarge,omitempty"`
}

func (f *Failure) Error() string { return f.Reason }

// status is what the receiver says before and after the data.
type status struct {
	Have    int64    `json:"have"`
	Failure *Failure `json:"failure,omitempty"`
}

func readStatus(r io.Reader) (have int64, err error) {
	var s status
	if err := frame.Read(r, &s); err != nil {
		return 0, err
	}
	if s.Failure != nil {
		return 0, s.Failure
	}
	return s.Have, nil
}

// refuse tells the sender why, and reads what it had in flight: closing now
// could discard the reason.
func refuse(stream io.ReadWriter, cause error) error {
	failure, ok := cause.(*Failure) //nolint:errorlint // never wrapped here
	if !ok {
		failure = &Failure{Reason: cause.Error()}
	}
	if frame.Write(stream, status{Failure: failure}) == nil {
		_, _ = io.CopyN(io.Discard, stream, maxWindow+1)
	}
	return failure
}

// Send sends the part of blob that the [Spool] at the other end lacks, and
// returns once the whole is verified and on its disk. Close the stream after.
func Send(stream io.ReadWriter, src io.ReaderAt, blob Blob, progress func(done int64)) error {
	have, err := readStatus(stream)
	if err != nil {
		return err
	}
	if have < 0 || have > blob.Size {
		return &Failure{Reason: fmt.Sprintf("the receiver claims %d of %d bytes", have, blob.Size)}
	}
	rest := blob.Size - have
	if err := send(stream, io.NewSectionReader(src, have, rest), rest, func(n int64) { progress(have + n) }); err != nil {
		return err
	}
	_, err = readStatus(stream)
	return err
}

package frame

import (
	"bytes"
	"errors"
	"reflect"
	"strings"
	"testing"
)

func TestSizeIsCheckedBeforeAnythingIsRead(t *testing.T) {
	if err := Read(strings.NewReader("\xff\xff\xff\xff"), new(any)); !errors.Is(err, ErrTooLarge) {
		t.Errorf("read: %v", err)
	}
	var sent bytes.Buffer
	if err := Write(&sent, strings.Repeat("x", MaxSize)); !errors.Is(err, ErrTooLarge) || sent.Len() > 0 {
		t.Errorf("wrote %d bytes: %v", sent.Len(), err)
	}
}

func FuzzRead(f *testing.F) {
	f.Add([]byte("\x00\x00\x00\x07{\"a\":1}rest"))
	f.Fuzz(func(t *testing.T, data []byte) {
		var first, second any
		if Read(bytes.NewReader(data), &first) != nil {
			return
		}
		var again bytes.Buffer
		if Write(&again, first) != nil {
			return // escaping made it too large
		}
		again.WriteString("rest")
		if err := Read(&again, &second); err != nil || !reflect.DeepEqual(first, second) || again.String() != "rest" {
			t.Fatalf("%v came back as %v, leaving %q: %v", first, second, again.String(), err)
		}
	})
}

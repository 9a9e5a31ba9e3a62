package cli

import (
	"os"
	"testing"
)

func TestTheReferenceInTheManualIsCurrent(t *testing.T) {
	if page, err := os.ReadFile("../../docs/reference.md"); err != nil || string(page) != Reference() {
		t.Fatalf("docs/reference.md is out of date (%v): run `make reference`", err)
	}
}

package cli

import (
	"bytes"
	"testing"
	"time"
)

func TestMomentsAsPeopleTypeThem(t *testing.T) {
	now := time.Date(2027, 3, 1, 15, 30, 0, 0, time.FixedZone("", 3600))
	for typed, want := range map[string]string{
		"90m": "03-01 14:00", "2d": "02-27 15:30", "1w": "02-22 15:30", "yesterday": "02-28 00:00",
		"2027-01-31": "01-31 00:00", "2027-01-31 08:05": "01-31 08:05", "2027-01-31T08:00:00Z": "01-31 09:00",
		"01/02/2027": "", "-2h": "", "d": "",
	} {
		at, err := parseMoment(typed, now)
		if got := at.In(now.Location()).Format("01-02 15:04"); (err != nil) != (want == "") || err == nil && got != want {
			t.Errorf("%q is %s, %v", typed, got, err)
		}
	}
}

func FuzzCastIsWrittenAnew(f *testing.F) {
	f.Add(`{"version":2,"width":9,"height":2}` + "\n" + `[0.5,"o","a\u001b[m"]` + "\n" + `[1,"r","3x3"]` + "\n")
	f.Fuzz(func(t *testing.T, text string) {
		r, err := parseCast(text)
		if err != nil {
			return
		}
		r.seek(r.length())
		end := r.screen.Text()
		r.seek(0)
		r.seek(r.length())
		if _, err := parseCast(string(r.asciicast())); err != nil || r.screen.Text() != end || bytes.Contains(r.asciicast(), []byte{0x1b}) {
			t.Fatalf("%v: %q", err, r.asciicast())
		}
	})
}

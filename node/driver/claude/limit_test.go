package claude

import (
	"testing"
	"time"
)

func TestResetTime(t *testing.T) {
	now := time.Date(2026, 12, 30, 16, 0, 20, 0, time.UTC)
	for message, want := range map[string]string{
		"You've hit your limit · resets 6pm (Europe/Berlin)": "2026-12-30T17:01:00Z",
		"5-hour limit reached ∙ resets 12:30am":              "2026-12-31T00:31:00Z",
		"resets 4pm": "2026-12-30T16:01:00Z",
		"Weekly limit reached · resets Jan 2, 9am (UTC)": "2027-01-02T09:01:00Z",
		"Claude AI usage limit reached|1798905123":       "2027-01-02T15:52:03Z",
		"Usage limit reached":                            "0001-01-01T00:00:00Z",
	} {
		if got := resetTime(message, now).UTC().Format(time.RFC3339); got != want {
			t.Errorf("%q ends at %s, want %s", message, got, want)
		}
	}
}

func FuzzResetTime(f *testing.F) {
	f.Add("resets Jan 2, 9:30am (UTC)")
	f.Fuzz(func(t *testing.T, message string) {
		now := time.Date(2026, 6, 1, 12, 0, 0, 0, time.UTC)
		if at := resetTime(message, now); !at.IsZero() && at.Before(now) && !resetEpoch.MatchString(message) {
			t.Fatalf("%q ended at %v", message, at)
		}
	})
}

package claude

import (
	"regexp"
	"strconv"
	"strings"
	"time"
)

var (
	resetClock = regexp.MustCompile(`(?i)resets? (?:at )?(?:([a-z]{3} \d{1,2}),? (?:at )?)?(\d{1,2})(?::(\d\d))? ?([ap]m)(?: \(([\w/+-]+)\))?`)
	resetEpoch = regexp.MustCompile(`\|(\d{10})\b`)
)

// resetTime reads when a limit ends from the only place that has it, the
// message: "resets 3pm (Europe/Berlin)", "resets Jan 5, 9:30am". It returns the
// zero time if the message does not say.
func resetTime(message string, now time.Time) time.Time {
	if match := resetEpoch.FindStringSubmatch(message); match != nil {
		seconds, _ := strconv.ParseInt(match[1], 10, 64)
		return time.Unix(seconds, 0)
	}
	match := resetClock.FindStringSubmatch(message)
	if match == nil {
		return time.Time{}
	}
	if match[5] != "" {
		if zone, err := time.LoadLocation(match[5]); err == nil {
			now = now.In(zone)
		}
	}
	hour, _ := strconv.Atoi(match[2])
	minute, _ := strconv.Atoi(match[3])
	if hour %= 12; strings.EqualFold(match[4], "pm") {
		hour += 12
	}
	day, years, days := now, 0, 1
	if date, err := time.Parse("Jan 2", match[1]); err == nil {
		day, years, days = date, 1, 0
	}
	reset := time.Date(now.Year(), day.Month(), day.Day(), hour, minute, 0, 0, now.Location())
	// The message drops the seconds, so the minute it names may have begun.
	if reset = reset.Add(time.Minute); reset.Before(now) {
		reset = reset.AddDate(years, 0, days)
	}
	return reset
}

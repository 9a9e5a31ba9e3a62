// Package settings reads the files in the config folder and follows their
// changes. It never writes them. A broken file is reported with its line, and
// its last good content stays in force, across restarts too.
package settings

import (
	"fmt"
	"slices"

	"hesper/node/api"
)

// Settings is settings.json.
type Settings struct {
	Defaults          Defaults     `json:"defaults"`
	AllowShell        bool         `json:"allowShell"`
	MaxAgentDepth     int          `json:"maxAgentDepth"`
	MaxAgentChildren  int          `json:"maxAgentChildren"`
	MaxTransferMB     int64        `json:"maxTransferMB"`
	HistoryMirrorDays int          `json:"historyMirrorDays"`
	ResumeAfterLimit  bool         `json:"resumeAfterLimit"`
	SleepAfter        api.Duration `json:"sleepAfter"`
	KeepAwake         bool         `json:"keepAwake"`
	Terminal          Terminal     `json:"terminal"`
	// HistoryExclude and HistoryPrivate name projects or folders that are not
	// indexed, and not shared.
	HistoryExclude []string `json:"historyExclude"`
	HistoryPrivate []string `json:"historyPrivate"`
	// StaticAddresses are where machines can be dialled, by name.
	StaticAddresses map[string][]string `json:"staticAddresses"`
}

// Defaults choose the profile of an agent for which none is named.
type Defaults struct {
	Kind  api.Kind            `json:"kind"`
	Kinds map[api.Kind]string `json:"kinds"`
}

// Terminal is how the wall draws terminals.
type Terminal struct {
	Font  string  `json:"font"`
	Size  float64 `json:"size"`
	Theme string  `json:"theme"`
}

func defaultSettings() Settings {
	return Settings{
		MaxAgentDepth: 3, MaxAgentChildren: 8, MaxTransferMB: 5120, HistoryMirrorDays: 14, KeepAwake: true,
		Terminal: Terminal{Size: 13, Theme: "system"},
	}
}

func checkSettings(s *Settings) error {
	for field, value := range map[string]int64{
		"maxAgentDepth": int64(s.MaxAgentDepth), "maxAgentChildren": int64(s.MaxAgentChildren),
		"maxTransferMB": s.MaxTransferMB, "historyMirrorDays": int64(s.HistoryMirrorDays), "sleepAfter": int64(s.SleepAfter),
	} {
		if value < 0 {
			return Invalid(fmt.Errorf("%s cannot be negative", field), field)
		}
	}
	if kind := s.Defaults.Kind; kind != "" {
		if err := CheckKind(kind); err != nil {
			return Invalid(err, "defaults", "kind")
		}
	}
	for kind := range s.Defaults.Kinds {
		if err := CheckKind(kind); err != nil {
			return Invalid(err, "defaults", "kinds", string(kind))
		}
	}
	if size := s.Terminal.Size; size < 6 || size > 72 {
		return Invalid(fmt.Errorf("terminal.size is %v, and must be from 6 to 72", size), "terminal", "size")
	}
	if themes := []string{"system", "light", "dark"}; !slices.Contains(themes, s.Terminal.Theme) {
		return Invalid(fmt.Errorf("terminal.theme is %q, and must be one of %v", s.Terminal.Theme, themes), "terminal", "theme")
	}
	return nil
}

// CheckKind refuses a kind of agent that does not exist.
func CheckKind(kind api.Kind) error {
	if !slices.Contains(api.Kinds, kind) {
		return api.Errorf(api.Usage, "the kind %q is not one of %v", kind, api.Kinds)
	}
	return nil
}

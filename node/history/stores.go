package history

import (
	"context"
	"slices"

	"hesper/node/api"
	"hesper/node/driver"
	"hesper/node/driver/transcript"
)

// store is where one or more profiles keep their conversations.
type store struct {
	transcript.Store
	kind    api.Kind
	profile string
	place   driver.Place
	// usual says that it is the store of its kind's default profile.
	usual bool
}

func (s *store) key() string { return s.Roots()[0] }

// findStores lists the stores of all profiles, whether or not their CLI is installed.
func (s *shared) findStores(ctx context.Context) (stores []*store) {
	profiles := s.Settings.Profiles()
	usual := map[string]bool{}
	for _, kind := range api.Kinds {
		if p, err := s.Settings.ProfileFor(kind); err == nil {
			profiles, usual[p.Name] = slices.Insert(profiles, 0, p), true
		}
	}
	for _, p := range profiles {
		chronicler, keeps := s.Host.Drivers[p.Kind].(driver.Chronicler)
		if !keeps {
			continue
		}
		place := s.Host.Surroundings(ctx, p, s.Paths.Home)
		found := &store{chronicler.Transcripts(place), p.Kind, p.Name, place, usual[p.Name]}
		if !slices.ContainsFunc(stores, func(other *store) bool { return other.key() == found.key() }) {
			stores = append(stores, found)
		}
	}
	return stores
}

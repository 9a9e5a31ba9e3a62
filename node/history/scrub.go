package history

import (
	"context"
	"log/slog"
	"time"
)

// A scrub rewrites the whole full-text index, and no deletion can go on
// meanwhile. So a run of deletions shares one: it starts when none has come for
// scrubQuiet, and at the latest after scrubDelay.
const (
	scrubQuiet = time.Second
	scrubDelay = 10 * time.Second
)

// scrub takes the words of dropped text out of the index's file.
func (m *mirrors) scrub(ctx context.Context) error {
	defer func() {
		if err := m.index.Scrub(); err != nil {
			slog.Warn("history: deleted text stays in the index until the next start", "err", err)
		}
	}()
	return m.dropped.serve(ctx, "scrub deleted text", func(ctx context.Context) (time.Duration, error) {
		gathering, cancel := context.WithTimeout(ctx, scrubDelay)
		defer cancel()
		for {
			select {
			case <-m.dropped:
				continue
			case <-time.After(scrubQuiet):
			case <-gathering.Done():
			}
			return 0, m.index.Scrub()
		}
	})
}

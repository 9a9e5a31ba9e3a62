package agent

import (
	"context"

	"hesper/node/driver"
	"hesper/node/settings"
)

// Surroundings is the place that [Launcher.Place] gives a profile, whether or
// not its program is installed.
func (l *Launcher) Surroundings(ctx context.Context, p settings.Profile, dir string) driver.Place {
	place, _ := l.resolve(l.Login.Get(ctx), p, dir)
	return place
}

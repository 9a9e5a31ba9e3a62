package reshape

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"hesper/node/api"
	"hesper/node/event"
)

const errandTakes = 30 * time.Second

// errands carries an agent's look or click to the window that opened last, which
// does it in its preview.
type errands struct {
	done event.Topic[api.WallErrand]

	mu      sync.Mutex // guards windows
	windows []*event.Queue[api.WallErrand]
}

func (w *Wall) serveErrands() {
	r := w.Router
	api.WallErrands.Handle(r, w.errands.follow)
	api.WallErrandDone.Handle(r, func(_ context.Context, e api.WallErrand) (api.None, error) {
		w.errands.done.Publish(e)
		return api.None{}, nil
	})
	api.WallScreenshot.Handle(r, func(ctx context.Context, _ api.None) (api.WallPicture, error) {
		return errand[api.WallPicture](ctx, w, api.WallErrand{Do: "screenshot"})
	})
	api.WallTree.Handle(r, func(ctx context.Context, _ api.None) (api.WallOutline, error) {
		return errand[api.WallOutline](ctx, w, api.WallErrand{Do: "tree"})
	})
	api.WallClick.Handle(r, func(ctx context.Context, p api.WallTarget) (api.WallOutline, error) {
		return errand[api.WallOutline](ctx, w, api.WallErrand{Do: "click", Name: p.Name})
	})
	api.WallType.Handle(r, func(ctx context.Context, p api.WallText) (api.WallOutline, error) {
		return errand[api.WallOutline](ctx, w, api.WallErrand{Do: "type", Name: p.Name, Text: p.Text})
	})
}

func (e *errands) follow(ctx context.Context, _ api.None, emit func(api.WallErrand) error) error {
	window := new(event.Queue[api.WallErrand])
	e.mu.Lock()
	e.windows = append(e.windows, window)
	e.mu.Unlock()
	defer func() {
		e.mu.Lock()
		defer e.mu.Unlock()
		e.windows = slices.DeleteFunc(e.windows, func(other *event.Queue[api.WallErrand]) bool { return other == window })
	}()
	for {
		due, err := window.Take(ctx)
		for _, errand := range due {
			err = emit(errand)
		}
		if err != nil {
			return err
		}
	}
}

func (e *errands) hand(errand api.WallErrand) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	if len(e.windows) > 0 {
		e.windows[len(e.windows)-1].Push(errand)
	}
	return len(e.windows) > 0
}

func errand[R any](ctx context.Context, w *Wall, e api.WallErrand) (result R, err error) {
	if _, err := w.editor(ctx); err != nil {
		return result, err
	}
	// The agent means the wall with its last save in it.
	if edits, err := w.do(ctx, func(context.Context) error { return nil }); err != nil {
		return result, err
	} else if edits.Preview == "" || edits.Problem != "" {
		return result, api.Errorf(api.NotFound, "there is no preview of your edits. %s", edits.Problem)
	}
	e.ID = rand.Text()
	var back event.Queue[api.WallErrand]
	defer w.errands.done.Subscribe(func(done api.WallErrand) {
		if done.ID == e.ID {
			back.Push(done)
		}
	})()
	if !w.errands.hand(e) {
		return result, api.Errorf(api.Unavailable, "the person has no wall open, so there is nothing to look at")
	}
	ctx, cancel := context.WithTimeout(ctx, errandTakes)
	defer cancel()
	done, err := back.Take(ctx)
	if err != nil {
		return result, err
	} else if done[0].Error != "" {
		return result, api.Errorf(api.Failed, "%s", done[0].Error)
	}
	return result, json.Unmarshal(done[0].Result, &result)
}

package wall

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"maps"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"
)

const (
	accessVersion = 1
	ticketLife    = 5 * time.Minute
	// remembered is how many tokens and forwarded ports are kept, newest last.
	remembered = 64
)

type savedAccess struct {
	Version   int      `json:"version"`
	Port      int      `json:"port"`
	Forwarded []int    `json:"forwarded,omitempty"`
	Tokens    []string `json:"tokenHashes,omitempty"`
}

// access knows who may use the wall. Secrets are held and compared as hashes.
type access struct {
	file string

	mu       sync.Mutex // guards all below
	saved    savedAccess
	tickets  map[string]time.Time
	sessions context.Context // ends the connections of every token at once
	end      context.CancelFunc
}

func newAccess(file string) *access {
	a := &access{file: file, tickets: map[string]time.Time{}}
	a.sessions, a.end = context.WithCancel(context.Background())
	return a
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// load reads the file and returns its port, or zero.
func (a *access) load() (int, error) {
	data, err := os.ReadFile(a.file)
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	} else if err != nil {
		return 0, err
	}
	var saved savedAccess
	err = json.Unmarshal(data, &saved)
	if saved.Version > accessVersion {
		return 0, fmt.Errorf("%s has version %d, which needs a newer Hesper", a.file, saved.Version)
	}
	if err != nil {
		slog.Warn("the wall's access file is damaged; browsers must open the wall again", "error", err)
		return 0, nil
	}
	a.mu.Lock()
	defer a.mu.Unlock()
	a.saved = saved
	return saved.Port, nil
}

func (a *access) change(edit func(*savedAccess)) error {
	a.mu.Lock()
	defer a.mu.Unlock()
	edit(&a.saved)
	a.saved.Version = accessVersion
	data, err := json.Marshal(a.saved)
	if err == nil {
		err = renameio.WriteFile(a.file, data, 0o600)
	}
	if err != nil {
		return fmt.Errorf("save the wall's access: %w", err)
	}
	return nil
}

func withNewest[T comparable](list []T, item T) []T {
	list = append(slices.DeleteFunc(list, func(old T) bool { return old == item }), item)
	return list[max(0, len(list)-remembered):]
}

// moveTo starts afresh on another port: the old origin's tokens are void.
func (a *access) moveTo(port int) error {
	return a.change(func(s *savedAccess) { *s = savedAccess{Port: port} })
}

func (a *access) allowPort(port int) error {
	return a.change(func(s *savedAccess) { s.Forwarded = withNewest(s.Forwarded, port) })
}

func (a *access) servesPort(port int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	return port == a.saved.Port || slices.Contains(a.saved.Forwarded, port)
}

func (a *access) newTicket() string {
	a.mu.Lock()
	defer a.mu.Unlock()
	maps.DeleteFunc(a.tickets, func(_ string, made time.Time) bool { return time.Since(made) > ticketLife })
	ticket := rand.Text()
	a.tickets[hash(ticket)] = time.Now()
	return ticket
}

func (a *access) useTicket(ticket string) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	made, ok := a.tickets[hash(ticket)]
	delete(a.tickets, hash(ticket))
	return ok && time.Since(made) <= ticketLife
}

// newToken returns held if that is still good, so that one browser takes one place.
func (a *access) newToken(held string) (token string, err error) {
	a.mu.Lock()
	newest := slices.Index(a.saved.Tokens, hash(held)) >= max(0, len(a.saved.Tokens)-1)
	a.mu.Unlock()
	if newest {
		return held, nil
	}
	err = a.change(func(s *savedAccess) {
		if token = held; !slices.Contains(s.Tokens, hash(held)) {
			token = rand.Text()
		}
		s.Tokens = withNewest(s.Tokens, hash(token))
	})
	return token, err
}

// session returns a context that ends when token stops being good.
func (a *access) session(token string) (context.Context, bool) {
	a.mu.Lock()
	defer a.mu.Unlock()
	return a.sessions, slices.Contains(a.saved.Tokens, hash(token))
}

func (a *access) signOut() error {
	return a.change(func(s *savedAccess) {
		s.Tokens, s.Forwarded = nil, nil
		clear(a.tickets)
		a.end()
		a.sessions, a.end = context.WithCancel(context.Background())
	})
}

// disconnect ends every connection, and keeps the tokens for the next daemon.
func (a *access) disconnect() {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.end()
}

// Package wall serves the page that shows every agent as a live tile.
//
// The server listens on loopback, and only once a person has opened the wall.
// Every request passes one guard. Behind it are the page's files, /rpc, which
// speaks the local socket's JSON-RPC, and /terminals, which carries viewers.
// The port and the page's tokens outlive the daemon, so an open page finds its
// way back after a restart.
package wall

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"sync"
	"time"

	"github.com/coder/websocket"

	"hesper/node/api"
	"hesper/pty/attach"
)

// Config is what a Server needs.
type Config struct {
	// StateFile keeps the port and the hashes of the tokens.
	StateFile string
	// Uploads is the folder for files that are dropped on tiles.
	Uploads string
	// Page holds index.html and what it loads.
	Page      fs.FS
	API       api.Invoker
	Terminals attach.Opener
	// Caller is who the page counts as. A ReadOnly one cannot type either.
	Caller api.Caller
	// Preview, if set, is the one other origin that the page may frame.
	Preview *Server
	// Framed lets pages of this host frame this one.
	Framed bool
	// Booted, if set, hears how an edited page started; problem is empty if it did.
	Booted func(version, problem string)
}

// Server is one origin of the wall.
type Server struct {
	config Config
	access *access
	http   *http.Server
	open   sync.WaitGroup // the listener and the WebSockets

	mu   sync.Mutex // guards port
	port int        // zero until it listens
}

// New returns a Server that does not listen yet.
func New(config Config) *Server {
	s := &Server{config: config, access: newAccess(config.StateFile)}
	public, private := http.NewServeMux(), http.NewServeMux()
	public.Handle("GET /", files(config.Page))
	public.HandleFunc("POST /ticket", s.redeem)
	public.HandleFunc("POST /booted", s.booted)
	private.HandleFunc("GET /private/session", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
	private.HandleFunc("POST /private/files", s.upload)
	private.Handle("GET /private/rpc", s.socket(s.serveCalls))
	private.Handle("GET /private/terminals", s.socket(s.serveTerminals))
	s.http = &http.Server{Handler: s.guard(public, private), ReadHeaderTimeout: 10 * time.Second, MaxHeaderBytes: 1 << 20}
	return s
}

// Register serves the wall's operations on r.
func (s *Server) Register(r *api.Router) {
	api.WallOpen.Handle(r, func(_ context.Context, p api.OpenWall) (api.WallAddress, error) { return s.Open(p) })
	api.WallSignOut.Handle(r, func(context.Context, api.None) (api.None, error) {
		if preview := s.config.Preview; preview != nil && preview.listening() != 0 {
			return api.None{}, errors.Join(s.access.signOut(), preview.access.signOut())
		}
		return api.None{}, s.access.signOut()
	})
	if preview := s.config.Preview; preview != nil {
		api.WallPreview.Handle(r, func(context.Context, api.None) (api.WallAddress, error) { return preview.Open(api.OpenWall{}) })
	}
}

// Run listens again if the wall was ever opened, and stops serving when ctx ends.
func (s *Server) Run(ctx context.Context) error {
	if _, err := s.listen(false); err != nil {
		slog.Warn("the wall is not served", "error", err) // Open tells the person; agents need no wall
	}
	<-ctx.Done()
	err := s.http.Close()
	s.access.disconnect()
	s.open.Wait()
	return err
}

// Open returns an address that lets one browser in.
func (s *Server) Open(p api.OpenWall) (api.WallAddress, error) {
	if _, err := fs.Stat(s.config.Page, "index.html"); err != nil {
		return api.WallAddress{}, api.Errorf(api.Unavailable, "this daemon was built without the wall's page").
			WithHint("run `make build`, then restart the daemon")
	}
	if p.Port < 0 || p.Port > 65535 {
		return api.WallAddress{}, api.Errorf(api.Usage, "port %d is outside 1 to 65535", p.Port)
	}
	own, err := s.listen(true)
	if err != nil {
		return api.WallAddress{}, err
	}
	if p.Port == 0 {
		p.Port = own
	} else if err := s.access.allowPort(p.Port); err != nil {
		return api.WallAddress{}, err
	}
	fragment := url.Values{"ticket": {s.access.newTicket()}}
	if p.Route != "" {
		fragment.Set("open", p.Route)
	}
	return api.WallAddress{URL: "http://" + loopback(p.Port) + "/#" + fragment.Encode(), Port: own}, nil
}

// listen binds the saved port, or a new one if there is none and a person asks.
func (s *Server) listen(asked bool) (int, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.port != 0 {
		return s.port, nil
	}
	saved, err := s.access.load()
	if err != nil || (saved == 0 && !asked) {
		return 0, err
	}
	listener, err := net.Listen("tcp4", loopback(saved))
	if err != nil && asked {
		listener, err = net.Listen("tcp4", loopback(0))
	}
	if err != nil {
		// Whoever holds the port can read the tokens that open pages send there.
		return 0, errors.Join(fmt.Errorf("listen for the wall: %w", err), s.access.signOut())
	}
	port := listener.Addr().(*net.TCPAddr).Port
	if port != saved {
		if err := s.access.moveTo(port); err != nil {
			return 0, errors.Join(err, listener.Close())
		}
	}
	if preview := s.config.Preview; preview != nil { // the page's policy names its port
		if _, err := preview.listen(true); err != nil {
			return 0, errors.Join(err, listener.Close())
		}
	}
	s.port = port
	s.open.Go(func() {
		if err := s.http.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
			slog.Error("the wall stopped listening", "error", err)
		}
	})
	return port, nil
}

func (s *Server) listening() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.port
}

func (s *Server) booted(w http.ResponseWriter, r *http.Request) {
	var report struct{ Version, Problem string }
	if json.NewDecoder(http.MaxBytesReader(w, r.Body, 64<<10)).Decode(&report) == nil && s.config.Booted != nil {
		s.config.Booted(report.Version, report.Problem)
	}
}

func loopback(port int) string { return net.JoinHostPort("127.0.0.1", strconv.Itoa(port)) }

func (s *Server) socket(serve func(context.Context, *websocket.Conn) error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		s.open.Add(1)
		defer s.open.Done()
		conn, err := websocket.Accept(w, r, &websocket.AcceptOptions{Subprotocols: []string{"hesper"}})
		if err != nil {
			return // Accept has answered
		}
		defer conn.CloseNow() //nolint:errcheck // the page may have closed first
		if err := serve(api.WithCaller(r.Context(), s.config.Caller), conn); err != nil {
			slog.Debug("a wall connection ended", "path", r.URL.Path, "error", err)
		}
	}
}

func (s *Server) serveCalls(ctx context.Context, conn *websocket.Conn) error {
	return api.Serve(ctx, websocket.NetConn(ctx, conn, websocket.MessageText), s.config.API, s.config.Caller)
}

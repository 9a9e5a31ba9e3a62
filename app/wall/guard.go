package wall

import (
	"context"
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
)

// policy lets the page load and reach nothing but this server, and keeps text
// from ever becoming markup.
const policy = "default-src 'none'; script-src 'self' 'wasm-unsafe-eval'; style-src 'self'; font-src 'self'; " +
	"base-uri 'none'; form-action 'none'; " +
	"require-trusted-types-for 'script'; trusted-types 'none'; connect-src 'self' ws://"

// guard checks every request's Host and Origin, and the token of all that are
// under /private/. There are no cookies: browsers would send them to every
// other port of this host, where agents start servers.
func (s *Server) guard(public, private http.Handler) http.Handler {
	a := s.access
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		h := w.Header()
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Cross-Origin-Resource-Policy", "same-origin")
		h.Set("Cross-Origin-Opener-Policy", "same-origin")
		h.Set("Cross-Origin-Embedder-Policy", "require-corp")
		h.Set("Referrer-Policy", "same-origin")
		h.Set("Cache-Control", "no-cache")
		if !isOurHost(a, r.Host) {
			http.Error(w, "The wall is not served under this address. If ssh forwards it from another port, "+
				"use the address from: hesperctl open --print-url --port PORT", http.StatusMisdirectedRequest)
			return
		}
		framing := s.config.Framed && r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "iframe"
		if !isOurOrigin(r) && !framing {
			http.Error(w, "The wall answers only its own page.", http.StatusForbidden)
			return
		}
		if framing {
			h.Set("Cross-Origin-Resource-Policy", "cross-origin") // the policy says who may frame it
			h.Set("Origin-Agent-Cluster", "?1")                   // a preview that hangs does so in a process of its own
		}
		h.Set("Content-Security-Policy", s.framePolicy()+policy+r.Host)
		if !strings.HasPrefix(r.URL.Path, "/private/") {
			public.ServeHTTP(w, r)
			return
		}
		session, ok := a.session(tokenOf(r))
		if !ok {
			http.Error(w, "Open the wall with: hesperctl open", http.StatusUnauthorized)
			return
		}
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(session, cancel)()
		private.ServeHTTP(w, r.WithContext(ctx))
	})
}

func (s *Server) framePolicy() string {
	if s.config.Framed { // a screenshot is drawn from an image that the page makes
		return "img-src 'self' data:; frame-ancestors http://127.0.0.1:* http://localhost:*; "
	}
	frames := "'none'"
	if preview := s.config.Preview; preview != nil {
		frames = "http://" + loopback(preview.listening())
	}
	return "img-src 'self'; frame-ancestors 'none'; frame-src " + frames + "; "
}

func isOurHost(a *access, host string) bool {
	name, port, err := net.SplitHostPort(host)
	if err != nil || (name != "127.0.0.1" && name != "localhost") {
		return false
	}
	number, err := strconv.Atoi(port)
	return err == nil && strconv.Itoa(number) == port && a.servesPort(number)
}

// isOurOrigin lets Origin be absent only where browsers leave it out: when they
// navigate here, and on the page's own plain GETs.
func isOurOrigin(r *http.Request) bool {
	if origin := r.Header.Values("Origin"); len(origin) > 0 {
		return len(origin) == 1 && origin[0] == "http://"+r.Host
	}
	site := r.Header.Get("Sec-Fetch-Site")
	own := site == "" || site == "none" || site == "same-origin" || r.Header.Get("Sec-Fetch-Dest") == "document"
	return own && r.Method == http.MethodGet && r.Header.Get("Upgrade") == ""
}

// tokenOf also looks among the subprotocols, the only header that a page can
// set on a WebSocket.
func tokenOf(r *http.Request) string {
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	for protocol := range strings.SplitSeq(r.Header.Get("Sec-WebSocket-Protocol"), ",") {
		if token, ok := strings.CutPrefix(strings.TrimSpace(protocol), "token."); ok {
			return token
		}
	}
	return ""
}

// redeem swaps a ticket for a token.
func (s *Server) redeem(w http.ResponseWriter, r *http.Request) {
	ticket, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 256))
	if err != nil || !s.access.useTicket(string(ticket)) {
		http.Error(w, "This address was used before, or is too old. Get a new one with: hesperctl open", http.StatusUnauthorized)
		return
	}
	token, err := s.access.newToken(tokenOf(r))
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("Content-Type", "text/plain")
	_, _ = io.WriteString(w, token) // a page that left needs no token
}

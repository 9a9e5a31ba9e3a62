package wall

import (
	"context"
	"encoding/json"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"testing/fstest"
	"testing/synctest"
	"time"

	"github.com/coder/websocket"

	"hesper/node/api"
)

// echoCaller answers every call with who made it.
type echoCaller struct{}

func (echoCaller) Invoke(ctx context.Context, _ api.Request, _ api.Emit) (json.RawMessage, error) {
	return api.Marshal(api.CallerOf(ctx))
}

type served struct {
	*Server
	t    *testing.T
	stop func()
}

func serve(t *testing.T, config Config) *served {
	t.Helper()
	if config.StateFile == "" {
		config.StateFile = filepath.Join(t.TempDir(), "wall.json")
	}
	config.Uploads, config.API = t.TempDir(), echoCaller{}
	config.Page = fstest.MapFS{"index.html": {Data: []byte("the page")}}
	s := &served{Server: New(config), t: t}
	if _, err := s.listen(false); err != nil {
		t.Log(err)
	}
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		if err := s.Run(ctx); err != nil {
			t.Error(err)
		}
	}()
	s.stop = func() { cancel(); <-done }
	t.Cleanup(s.stop)
	return s
}

func (s *served) host() string { return loopback(s.port) }

func (s *served) ticket(p api.OpenWall) string {
	s.t.Helper()
	address, err := s.Open(p)
	if err != nil {
		s.t.Fatal(err)
	}
	_, fragment, _ := strings.Cut(address.URL, "#")
	values, _ := url.ParseQuery(fragment)
	return values.Get("ticket")
}

// request sends what the page would, but for the given headers. An empty value leaves one out.
func (s *served) request(method, path, body string, headers ...string) (int, string) {
	s.t.Helper()
	r, _ := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.host()+path, strings.NewReader(body))
	r.Close = true
	r.Header.Set("Origin", "http://"+s.host())
	for i := 0; i < len(headers); i += 2 {
		if r.Header.Set(headers[i], headers[i+1]); headers[i+1] == "" {
			r.Header.Del(headers[i])
		}
	}
	r.Host = r.Header.Get("Host")
	response, err := http.DefaultClient.Do(r)
	if err != nil {
		s.t.Fatal(err)
	}
	defer response.Body.Close()
	if len(response.Cookies()) > 0 || response.Header.Get("Access-Control-Allow-Origin") != "" {
		s.t.Errorf("%s %s sets a cookie or lets other origins in: %v", method, path, response.Header)
	}
	if response.StatusCode == http.StatusSwitchingProtocols {
		return response.StatusCode, ""
	}
	text, _ := io.ReadAll(response.Body)
	return response.StatusCode, string(text)
}

func (s *served) signIn() string {
	s.t.Helper()
	ticket := s.ticket(api.OpenWall{})
	status, token := s.request("POST", "/ticket", ticket)
	if status != http.StatusOK {
		s.t.Fatalf("a fresh ticket got %d %s", status, token)
	}
	return token
}

func (s *served) admits(token string) bool {
	status, _ := s.request("GET", "/private/session", "", "Authorization", "Bearer "+token)
	return status == http.StatusNoContent
}

func (s *served) dial(name, token string) *websocket.Conn {
	s.t.Helper()
	conn, _, err := websocket.Dial(s.t.Context(), "ws://"+s.host()+"/private/"+name, &websocket.DialOptions{ //nolint:bodyclose // Dial closes it
		Subprotocols: []string{"hesper", "token." + token}, HTTPHeader: http.Header{"Origin": {"http://" + s.host()}},
	})
	if err != nil {
		s.t.Fatal(err)
	}
	conn.SetReadLimit(-1)
	s.t.Cleanup(func() { _ = conn.CloseNow() })
	return conn
}

func TestEveryRouteIsGuarded(t *testing.T) {
	s := serve(t, Config{})
	token := s.signIn()
	port := strconv.Itoa(s.port)
	upgrade := []string{"Connection", "Upgrade", "Upgrade", "websocket", "Sec-WebSocket-Version", "13", "Sec-WebSocket-Key", "AAAAAAAAAAAAAAAAAAAAAA=="}
	for route, extra := range map[string][]string{
		"GET /": nil, "POST /ticket": nil, "GET /private/session": nil, "POST /private/files": nil,
		"GET /private/rpc": upgrade, "GET /private/terminals": upgrade,
	} {
		method, path, _ := strings.Cut(route, " ")
		try := func(headers ...string) int {
			all := append(append([]string{"Authorization", "Bearer " + token}, extra...), headers...)
			status, _ := s.request(method, path, s.ticket(api.OpenWall{}), all...)
			return status
		}
		if status := try(); status >= 300 {
			t.Errorf("%s refuses the page itself with %d", route, status)
		}
		for _, host := range []string{"wall.example:" + port, "127.0.0.1.example:" + port, "127.0.0.1:1", "127.0.0.1", "127.0.0.1:0" + port} {
			if status := try("Host", host, "Origin", "http://"+host); status != http.StatusMisdirectedRequest {
				t.Errorf("%s with Host %s got %d", route, host, status)
			}
		}
		for _, origin := range []string{"http://wall.example", "http://127.0.0.1:1", "http://localhost:" + port, "https://" + s.host(), "null"} {
			if status := try("Origin", origin); status != http.StatusForbidden {
				t.Errorf("%s from %s got %d", route, origin, status)
			}
		}
		if status := try("Origin", "", "Sec-Fetch-Site", "same-site"); status != http.StatusForbidden {
			t.Errorf("%s, embedded by a page on another port, got %d", route, status)
		}
		for _, wrong := range []string{"", "Bearer ", "Bearer " + hash(token), "Bearer " + s.ticket(api.OpenWall{})} {
			if status := try("Authorization", wrong); strings.HasPrefix(path, "/private/") && status != http.StatusUnauthorized {
				t.Errorf("%s with the token %q got %d", route, wrong, status)
			}
		}
	}
}

func TestTicketWorksOnce(t *testing.T) {
	s := serve(t, Config{})
	ticket := s.ticket(api.OpenWall{})
	if _, token := s.request("POST", "/ticket", ticket); !s.admits(token) {
		t.Fatalf("the first use got %q", token)
	}
	if status, body := s.request("POST", "/ticket", ticket); status != http.StatusUnauthorized || s.admits(strings.TrimSpace(body)) {
		t.Errorf("the second use got %d %q", status, body)
	}
}

func TestTicketExpires(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a := newAccess("")
		ticket := a.newTicket()
		<-time.After(ticketLife + time.Second)
		if a.useTicket(ticket) {
			t.Error("an old ticket works")
		}
	})
}

func TestAddressAndTokenOutliveTheDaemon(t *testing.T) {
	first := serve(t, Config{})
	if first.port != 0 {
		t.Fatal("it listens before anyone opened the wall")
	}
	token := first.signIn()
	first.stop()
	if saved, _ := os.ReadFile(first.config.StateFile); strings.Contains(string(saved), token) {
		t.Error("the token is stored in the clear")
	}
	second := serve(t, first.config)
	if second.port != first.port || !second.admits(token) {
		t.Fatalf("port %d became %d, or the token is refused", first.port, second.port)
	}
	second.stop()

	squatter, err := net.Listen("tcp4", first.host())
	if err != nil {
		t.Fatal(err)
	}
	defer squatter.Close()
	third := serve(t, first.config)
	if third.signIn(); third.port == first.port || third.admits(token) {
		t.Error("a token that another program could have read still works")
	}
}

func TestNewerAccessFileIsLeftAlone(t *testing.T) {
	file := filepath.Join(t.TempDir(), "wall.json")
	if err := os.WriteFile(file, []byte(`{"version":99}`), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := serve(t, Config{StateFile: file}).Open(api.OpenWall{}); err == nil || !strings.Contains(err.Error(), "newer") {
		t.Errorf("got %v", err)
	}
}

func TestForwardedPortMustBeAskedFor(t *testing.T) {
	s := serve(t, Config{})
	forwarded := []string{"Host", "localhost:1", "Origin", "http://localhost:1"}
	ticket := s.ticket(api.OpenWall{})
	if _, body := s.request("POST", "/ticket", ticket, forwarded...); !strings.Contains(body, "--port") {
		t.Errorf("the refusal does not say what to do: %q", body)
	}
	if status, _ := s.request("POST", "/ticket", s.ticket(api.OpenWall{Port: 1}), forwarded...); status != http.StatusOK {
		t.Errorf("got %d", status)
	}
}

func TestCallsCarryTheCallerUntilSignOut(t *testing.T) {
	s := serve(t, Config{Caller: api.Caller{ReadOnly: true}})
	token := s.signIn()
	conn := s.dial("rpc", token)
	if err := conn.Write(t.Context(), websocket.MessageText, []byte(`{"id":1,"method":"who"}`+"\n")); err != nil {
		t.Fatal(err)
	}
	if _, reply, _ := conn.Read(t.Context()); !strings.Contains(string(reply), `"ReadOnly":true`) {
		t.Errorf("got %s", reply)
	}
	if status, _ := s.request("POST", "/private/files", "x", "Authorization", "Bearer "+token); status != http.StatusForbidden {
		t.Errorf("a read-only upload got %d", status)
	}
	if err := s.access.signOut(); err != nil {
		t.Fatal(err)
	}
	if _, _, err := conn.Read(t.Context()); err == nil || s.admits(token) {
		t.Error("the page is still in")
	}
}

func TestUploadsStayInTheirFolder(t *testing.T) {
	s := serve(t, Config{})
	token := s.signIn()
	for _, name := range []string{"shot 1.png", "../../outside", "..", "", "/", "a\x00\x1b[2Jb", strings.Repeat("長", 400) + ".png"} {
		_, path := s.request("POST", "/private/files?name="+url.QueryEscape(name), "bytes", "Authorization", "Bearer "+token)
		if data, _ := os.ReadFile(path); string(data) != "bytes" || filepath.Dir(filepath.Dir(path)) != s.config.Uploads {
			t.Errorf("%q went to %q", name, path)
		}
	}
}

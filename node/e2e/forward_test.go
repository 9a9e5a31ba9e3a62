package e2e

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"strings"
	"syscall"
	"testing"
	"time"

	"hesper/node/nodetest"
)

type forwardView struct {
	LocalPort int
	Problem   string
}

// forwardEcho serves an echo that ends only after its client has finished sending.
func forwardEcho(m *nodetest.Machine, address string) {
	listener := m.Listen(address)
	go func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			go func() {
				defer conn.Close()
				_, _ = io.Copy(conn, conn)
			}()
		}
	}()
}

func forwardRoundTrip(m *nodetest.Machine, address string, size int) error {
	conn, err := m.Dial("tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(nodetest.Patience))
	sent := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() {
		_, _ = conn.Write(sent)
		_ = conn.(*net.TCPConn).CloseWrite()
	}()
	got, err := io.ReadAll(conn)
	if err == nil && !bytes.Equal(got, sent) {
		return fmt.Errorf("%d bytes came back as %d others", size, len(got))
	}
	return err
}

func TestAForwardCarriesConnectionsAndOutlivesTheDaemon(t *testing.T) {
	t.Parallel()
	laptop, mini, _ := nodetest.New(t).PairThroughRelay("--allow-shell")
	var made forwardView
	if laptop.JSON(&made, "forwards", "add", "mini:3000"); made.LocalPort != 3000 || !strings.Contains(made.Problem, "nothing listens") {
		t.Fatalf("before the server runs: %+v", made)
	}
	forwardEcho(mini, "[::1]:3000")
	results := make(chan error)
	const browsers = 200 // more than a forward carries at once
	for i := range browsers {
		go func() { results <- forwardRoundTrip(laptop, []string{"127.0.0.1:3000", "[::1]:3000"}[i%2], 1+i*i) }()
	}
	for range browsers {
		if err := <-results; err != nil {
			t.Error(err)
		}
	}
	if _, err := laptop.Dial("tcp", laptop.IP()+":3000"); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Errorf("the forward is open to the network: %v", err)
	}

	laptop.Reboot()
	laptop.AwaitOnline(mini)
	if err := forwardRoundTrip(laptop, "127.0.0.1:3000", 20<<20); err != nil {
		t.Fatal(err)
	}
	laptop.Ctl("forwards", "rm", "mini:3000")
	laptop.Reboot()
	if err := forwardRoundTrip(laptop, "127.0.0.1:3000", 1); !errors.Is(err, syscall.ECONNREFUSED) {
		t.Fatalf("after rm: %v", err)
	}
}

func TestForwardsNeedConsentAndSayWhatIsWrong(t *testing.T) {
	t.Parallel()
	nodetest.NeedNamespaces(t)
	lab := nodetest.New(t)
	laptop, mini := lab.Node("laptop", "--allow-shell"), lab.Node("mini")
	lab.Pair(mini, laptop)
	forwardEcho(mini, "127.0.0.1:3000")
	laptop.Refused(5, "allowShell", "forwards", "add", "mini:3000")
	laptop.Refused(3, "nowhere", "forwards", "add", "nowhere:3000")
	laptop.Refused(2, "MACHINE:PORT", "forwards", "add", "3000")
	laptop.Refused(2, "65535", "forwards", "add", "mini:70000")
	laptop.Refused(2, "this machine", "forwards", "add", "laptop:3000")
	laptop.Refused(3, "no such forward", "forwards", "rm", "3000")

	mini.WriteFile(mini.ConfigDir+"/settings.json", `{"allowShell": true}`)
	laptop.Listen("0.0.0.0:3000")
	var made forwardView
	nodetest.Eventually(t, func() error { return laptop.TryJSON(&made, "forwards", "add", "mini:3000") })
	if made.LocalPort == 3000 {
		t.Fatal("the forward took the port of a local server")
	}
	laptop.Refused(7, "3000", "forwards", "add", "mini:4000", "--local", "3000")
	mini.Refused(5, "itself a forward", "forwards", "add", fmt.Sprint("laptop:", made.LocalPort))

	conn, err := laptop.Dial("tcp", fmt.Sprint("127.0.0.1:", made.LocalPort))
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	_ = conn.SetDeadline(time.Now().Add(nodetest.Patience))
	_, _ = conn.Write([]byte("?"))
	if _, err := conn.Read(make([]byte, 1)); err != nil {
		t.Fatal(err)
	}
	mini.WriteFile(mini.ConfigDir+"/settings.json", `{}`)
	if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ECONNRESET) {
		t.Fatalf("once forwards are off, an open connection reads %v", err)
	}

	mini.WriteFile(mini.ConfigDir+"/settings.json", `{"allowShell": true}`)
	mini.Ctl("machines", "disallow", "laptop")
	laptop.Refused(5, "machines allow", "forwards", "add", "mini:3000")
}

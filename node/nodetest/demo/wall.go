package demo

import (
	"io"
	"net"
	"net/url"
	"os/exec"
	"runtime"

	"hesper/node/nodetest"
)

// wall makes a machine's wall reachable from the host's browser.
type wall struct {
	t       nodetest.T
	machine *nodetest.Machine
	bridged bool
}

func (w *wall) address() string {
	address := w.machine.Ctl("open", "--print-url")
	if nodetest.Isolated() && !w.bridged {
		// The same port, because the wall insists on its exact Host.
		parsed, err := url.Parse(address)
		if err != nil {
			w.t.Fatalf("the wall's address: %v", err)
		}
		w.bridge("127.0.0.1:" + parsed.Port())
		w.bridged = true
	}
	return address
}

func (w *wall) bridge(address string) {
	listener, err := net.Listen("tcp", address)
	if err != nil {
		w.t.Fatalf("bring the wall out of its network namespace: %v", err)
	}
	w.t.Cleanup(func() { _ = listener.Close() })
	go func() {
		for {
			outside, err := listener.Accept()
			if err != nil {
				return
			}
			inside, err := w.machine.Dial("tcp", address)
			if err != nil {
				_ = outside.Close()
				continue
			}
			go pipe(inside, outside)
			go pipe(outside, inside)
		}
	}()
}

func pipe(to, from net.Conn) {
	_, _ = io.Copy(to, from)
	_ = to.Close()
}

// browse opens address on the host's desktop, if there is one.
func browse(address string) {
	opener := "xdg-open"
	if runtime.GOOS == "darwin" {
		opener = "open"
	}
	go func() { _ = exec.Command(opener, address).Run() }() // the address is printed too
}

package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"hesper/node/nodetest"
)

// poolServeSSH runs a real sshd on server, which client's ssh knows as "box".
func poolServeSSH(t *testing.T, client, server *nodetest.Machine) {
	nodetest.NeedNamespaces(t)
	sshd, ssh := nodetest.Tool(t, "/usr/sbin/sshd"), nodetest.Tool(t, "ssh")
	if err := os.MkdirAll("/run/sshd", 0o755); err != nil {
		t.Fatal(err)
	}
	key := server.Path("key")
	server.Run(nodetest.Tool(t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
	server.WriteFile("login", fmt.Sprintf("#!/bin/sh\necho Welcome\nexec env -i '%s' sh -c \"$SSH_ORIGINAL_COMMAND\"\n", strings.Join(server.Env(), "' '")))
	server.WriteFile("sshd.conf", fmt.Sprintf("ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nPidFile none\nPermitUserRC no\nSetEnv HOME=%s\nForceCommand %s\n",
		server.IP(), key, server.Home, server.Path("login")))
	daemon := server.Start(sshd, "-D", "-e", "-f", server.Path("sshd.conf"))
	daemon.Await("sshd to listen", func() bool { return strings.Contains(daemon.Stderr(), "listening") })
	client.WriteFile("known_hosts", server.IP()+" "+server.ReadFile("key.pub"))
	client.WriteFile("ssh.conf", fmt.Sprintf("Host box\nHostName %s\nIdentityFile %s\nIdentitiesOnly yes\nUserKnownHostsFile %s\nBatchMode yes\n",
		server.IP(), key, client.Path("known_hosts")))
	client.WriteFile("wrappers/ssh", fmt.Sprintf("#!/bin/sh\nexec %s -F %s \"$@\"\n", ssh, client.Path("ssh.conf")))
	client.Setenv("PATH", client.Path("wrappers")+":"+client.Run("printenv", "PATH"))
}

func TestPairOverSSH(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{
		"the far side opens":       {"--no-mdns"},
		"its port is closed to us": {"--no-mdns", "--listen", "/ip4/127.0.0.1/tcp/7499"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			lab := nodetest.New(t)
			laptop, box := lab.Node("laptop"), lab.Node("box", flags...)
			poolServeSSH(t, laptop, box)
			laptop.Refused(2, "not a host", "pair", "--ssh=-oProxyCommand=x")
			laptop.Refused(5, "declined", "pair", "--ssh", "box")
			poolAwait(t, box, nil, "box")

			pairing := laptop.Start("hesperctl", "pair", "--ssh", "box")
			pairing.Input("y\n")
			if result := pairing.Wait(); result.Code != 0 || !strings.Contains(result.Stdout, "Paired with box") {
				t.Fatal(result)
			}
			poolAwait(t, box, poolInControl, "laptop", "box")
		})
	}
}

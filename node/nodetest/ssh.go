package nodetest

import (
	"fmt"
	"os"
	"strings"
)

// ServeSSH runs a real sshd on the machine, and returns the ssh command with
// which client reaches it under the host name "box". Commands run there with
// the machine's environment. It skips unless Isolated.
func (m *Machine) ServeSSH(client *Machine) []string {
	m.t.Helper()
	NeedNamespaces(m.t)
	sshd, ssh := Tool(m.t, "/usr/sbin/sshd"), Tool(m.t, "ssh")
	must(m.t, os.MkdirAll("/run/sshd", 0o755))
	key := m.Path("key")
	m.Run(Tool(m.t, "ssh-keygen"), "-q", "-t", "ed25519", "-N", "", "-f", key)
	m.WriteFile("login", fmt.Sprintf("#!/bin/sh\nexec env -i '%s' TERM=\"$TERM\" sh -c \"$SSH_ORIGINAL_COMMAND\"\n", strings.Join(m.Env(), "' '")))
	m.WriteFile("sshd.conf", fmt.Sprintf("ListenAddress %s\nHostKey %s\nAuthorizedKeysFile %[2]s.pub\nStrictModes no\nPidFile none\n"+
		"PermitUserRC no\nSetEnv HOME=%s\nForceCommand %s\n", m.IP(), key, m.Home, m.Path("login")))
	daemon := m.Start(sshd, "-D", "-e", "-f", m.Path("sshd.conf"))
	daemon.Await("sshd to listen", func() bool { return strings.Contains(daemon.Stderr(), "listening") })
	client.WriteFile("known_hosts", m.IP()+" "+m.ReadFile("key.pub"))
	client.WriteFile("ssh.conf", fmt.Sprintf("Host box\nHostName %s\nIdentityFile %s\nIdentitiesOnly yes\nUserKnownHostsFile %s\nBatchMode yes\n",
		m.IP(), key, client.Path("known_hosts")))
	return []string{ssh, "-F", client.Path("ssh.conf")}
}

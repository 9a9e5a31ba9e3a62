package environ

import (
	"os"
	"path/filepath"

	"github.com/google/renameio/v2"

	"hesper/pty/sock"
)

const sshVariable = "SSH_AUTH_SOCK"

// OfferSSH notes the ssh-agent of the person's current login. Running agents
// switch to it if theirs has ended.
func (l *Login) OfferSSH(socket string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.ssh = socket
	l.linkSSH(Vars{sshVariable: l.vars[sshVariable]})
}

// linkSSH points vars at a link to an ssh-agent that answers. Agents outlive
// the login whose socket they were given, so they get the link, which can move.
func (l *Login) linkSSH(vars Vars) {
	link := filepath.Join(l.paths.State, "ssh-agent")
	current, _ := os.Readlink(link)
	candidates := append([]string{vars[sshVariable], l.ssh, current}, usualSSHAgents(vars)...)
	delete(vars, sshVariable)
	for _, socket := range candidates {
		if socket == "" || socket == link || !answers(socket) {
			continue
		}
		vars[sshVariable] = socket
		if len(link) <= sock.MaxPath && (socket == current || renameio.Symlink(socket, link) == nil) {
			vars[sshVariable] = link
		}
		return
	}
}

func answers(socket string) bool {
	conn, err := sock.Dial(socket)
	return err == nil && conn.Close() == nil
}

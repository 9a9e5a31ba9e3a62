//go:build long

package relayd

import (
	"errors"
	"fmt"
	"os/exec"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/transport/admission"
)

// The build stage needs a base image from a registry, so its one command runs
// here instead and its output stands in for the stage.
func TestImageServesAsAnUnprivilegedUser(t *testing.T) {
	nodetest.NeedNamespaces(t)
	program, checkout := nodetest.Tool(t, "buildah"), nodetest.Checkout(t)
	m := nodetest.New(t).Machine("server")
	build := exec.Command("sh", "relayd/build-root.sh", m.Path("stage/out"))
	build.Dir = checkout
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	buildah := func(args ...string) []string {
		return append([]string{"--storage-driver", "vfs", "--root", m.Path("images"), "--runroot", m.Path("run")}, args...)
	}
	m.Setenv("BUILDAH_ISOLATION", "chroot")
	m.Run(program, buildah("build", "--format", "docker", "--pull-never", "--build-context", "build="+m.Path("stage"),
		"--file", checkout+"/relayd/Dockerfile", "--tag", "relay", m.Path("stage"))...)
	container := m.Run(program, buildah("from", "--pull-never", "relay")...)
	inside := func(args ...string) []string {
		return buildah(append([]string{"run", container, "--", "/usr/bin/hesper-relay"}, args...)...)
	}

	m.Start(program, inside("serve")...)
	nodetest.Eventually(t, func() error {
		if result := m.Exec(m.Command(program, inside("health")...)); result.Code != 0 {
			return errors.New(result.String())
		}
		return nil
	})
	invite, err := admission.ParseInvite(m.Run(program, inside("invite", "--announce", m.IP())...))
	if want := fmt.Sprintf("/ip4/%s/tcp/4767", m.IP()); err != nil || invite.Addrs[0] != want {
		t.Fatalf("invite %+v: %v", invite, err)
	}
	volume := m.Run("find", "images", "-name", keyFile, "-printf", "%h")
	if owner := m.Run("stat", "-c", "%u %a", volume+"/"+keyFile); owner != "65532 600" {
		t.Fatalf("the key's owner and mode are %s", owner)
	}
	if result := m.Exec(m.Command("hesper-relay", "invite", "--state-dir", volume)); !strings.Contains(result.Stderr, "as that user") {
		t.Fatalf("root was let at the server's files: %v", result)
	}
}

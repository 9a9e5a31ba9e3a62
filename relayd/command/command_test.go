package command

import (
	"strings"
	"testing"

	"hesper/transport/admission"
)

func run(t *testing.T, line string, dir string) (code int, stdout, stderr string) {
	t.Helper()
	var out, errs strings.Builder
	args := append([]string{"hesper-relay"}, strings.Fields(line)...)
	for i := range args {
		args[i] = strings.Replace(args[i], "DIR", dir, 1)
	}
	return Main(t.Context(), args, &out, &errs), out.String(), errs.String()
}

func TestInviteIsOneLineAndABareAddressIsEnough(t *testing.T) {
	code, stdout, stderr := run(t, "invite --state-dir DIR --announce 203.0.113.7", t.TempDir())
	invite, err := admission.ParseInvite(stdout)
	if code != 0 || err != nil || strings.Count(stdout, "\n") != 1 || invite.Addrs[0] != "/ip4/203.0.113.7/tcp/4767" {
		t.Fatalf("exit %d, %v: %s%s", code, err, stdout, stderr)
	}
}

func TestMistakesAreNamed(t *testing.T) {
	for _, c := range []struct {
		line string
		code int
		says string
	}{
		{"serve", 2, "--state-dir is required"},
		{"serve --state-dir DIR --listen :4767", 1, `":4767" is not a TCP or WebSocket address`},
		{"serve --state-dir DIR --listen /ip4/127.0.0.1/tcp/0 --announce 0.0.0.0", 1, `cannot announce "0.0.0.0"`},
		{"invite --state-dir DIR --expires 0s", 2, "--expires"},
		{"members --state-dir DIR/typo", 1, "no such file"},
		{"members --verbose", 2, "verbose"},
		{"revoke --state-dir DIR", 2, "ID"},
		{"revoke abc --state-dir DIR --json", 3, `{"error":{"code":"not_found"`},
		{"revoke --state-dir DIR abc --pool", 3, `"abc": no member`},
		{"start", 2, `unknown command "start"`},
	} {
		if code, _, stderr := run(t, c.line, t.TempDir()); code != c.code || !strings.Contains(stderr, c.says) {
			t.Errorf("%s: exit %d, %q; want %d, %q", c.line, code, stderr, c.code, c.says)
		}
	}
}

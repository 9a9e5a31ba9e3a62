package cli

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"

	"hesper/app/daemon"
	"hesper/app/setup"
	"hesper/node/api"
)

func doctor(s *session) error {
	checks := slices.Concat(s.checkInstallation(), s.checkDaemon())
	err := s.print(checks, func() {
		var rows [][]cell
		for _, c := range checks {
			rows = append(rows, []cell{{string(c.Verdict), actionStyles[string(c.Verdict)]}, {c.Name, plain}, {c.Detail, plain}})
			if c.Cure != "" {
				rows = append(rows, []cell{{}, {}, {"→ " + c.Cure, dim}})
			}
		}
		s.out.table(nil, rows)
	})
	if err == nil && slices.ContainsFunc(checks, func(c api.Check) bool { return c.Verdict == api.Broken }) {
		return exitStatus(1)
	}
	return err
}

func (s *session) checkInstallation() []api.Check {
	absent := slices.DeleteFunc([]string{"hesperd", "hesper-keeper", "hesper-acp"}, func(name string) bool {
		_, err := exec.LookPath(s.paths.Program(name))
		return err == nil
	})
	onPath, _ := exec.LookPath("hesperctl")
	onPath, _ = filepath.EvalSymlinks(onPath)
	service := daemon.ServiceFor(s.paths, runtime.GOOS)
	checks := []api.Check{
		api.Check{Name: "programs", Verdict: api.Broken, Detail: fmt.Sprint(s.paths.Bin, " lacks ", absent), Cure: "install Hesper again"}.Unless(len(absent) == 0, s.paths.Bin),
		api.Check{Name: "PATH", Verdict: api.Warning, Detail: "it does not lead to this hesperctl", Cure: "put " + s.paths.Bin + " first on your PATH"}.
			Unless(onPath == s.paths.Program("hesperctl"), "leads to this hesperctl"),
		api.Check{Name: "service", Verdict: api.Warning, Detail: "not installed, so agents resume after a reboot only at your first command", Cure: "run `hesperctl setup`"}.
			Unless(service.Installed(), service.Path),
	}
	if service.Installed() && runtime.GOOS == "linux" {
		checks = append(checks, api.Check{Name: "lingering", Verdict: api.Warning, Detail: "off, so logging out ends your agents", Cure: "run `sudo loginctl enable-linger $USER`"}.
			Unless(setup.Lingers(s.ctx), "on"))
	}
	// Others must neither read the state nor write the commands that agents run.
	for _, folder := range []struct {
		path  string
		never os.FileMode
	}{{s.paths.State, 0o077}, {s.paths.Config, 0o002}} {
		if info, err := os.Stat(folder.path); err == nil {
			checks = append(checks, api.Check{Name: "permissions", Verdict: api.Broken, Detail: folder.path + " is open to other users", Cure: "run `chmod 700 " + folder.path + "`"}.
				Unless(info.Mode()&folder.never == 0, folder.path))
		}
	}
	return checks
}

func (s *session) checkDaemon() []api.Check {
	status, err := api.NodeStatus.Call(s.ctx, s, api.None{})
	if err != nil {
		return []api.Check{{Name: "daemon", Verdict: api.Broken, Detail: err.Error(), Cure: api.AsError(err).Hint}}
	}
	checks := []api.Check{api.Check{Name: "daemon", Verdict: api.Warning, Detail: fmt.Sprintf("runs %s, and hesperctl is %s", status.Version, api.Version),
		Cure: "run `hesperctl daemon restart`; agents keep running"}.Unless(status.Version == api.Version, status.Version)}
	for _, problem := range status.Problems {
		checks = append(checks, api.Check{Name: "problem", Verdict: api.Broken, Detail: problem, Cure: "correct what it names; it clears by itself"})
	}
	more, err := api.NodeDoctor.Call(s.ctx, s, api.None{})
	if err != nil {
		more = []api.Check{{Name: "daemon", Verdict: api.Broken, Detail: err.Error(), Cure: api.AsError(err).Hint}}
	}
	return append(checks, more...)
}

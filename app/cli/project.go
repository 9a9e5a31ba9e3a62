package cli

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"hesper/node/api"
)

func projectCommands() []*cli.Command {
	return []*cli.Command{
		{Name: "projects", Usage: "list and change the pool's projects", Action: action(0, 0, listProjects), Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list the projects", Action: action(0, 0, listProjects)},
			{Name: "add", Usage: "make a folder a project", ArgsUsage: "[DIR]", Action: action(0, 1, addProject), Flags: []cli.Flag{
				&cli.StringFlag{Name: "name", Usage: "name it `N`"}, &cli.StringFlag{Name: "machine", Usage: "the folder is on `NAME`"}}},
			{Name: "update", Usage: "change a project; an empty value clears a field", ArgsUsage: "[PROJECT]", Action: action(0, 1, updateProject), Flags: []cli.Flag{
				&cli.StringFlag{Name: "name", Usage: "name it `N`"},
				&cli.StringFlag{Name: "machine", Usage: "start its agents on `NAME` by default"},
				&cli.StringFlag{Name: "profile", Usage: "start its agents with profile `P` by default"},
				&cli.StringFlag{Name: "setup", Usage: "run `COMMAND` in each new worktree"}}},
			{Name: "rm", Usage: "forget a project; its folders stay", ArgsUsage: "PROJECT", Action: action(1, 1, func(s *session) error {
				ref, err := projectRef(s.arg(0))
				if err != nil {
					return err
				}
				return call(s, api.ProjectsRemove, api.ProjectRef{Project: ref}, func(p api.Project) { s.out.line("Forgot %s. Its folders stay.", p.Name) })
			})},
		}},
		{Name: "profiles", Usage: "list the profiles that a machine can run", Action: action(0, 0, listProfiles), Flags: []cli.Flag{
			&cli.StringFlag{Name: "machine", Usage: "those of `NAME`"}, &cli.BoolFlag{Name: "all", Usage: "also those whose CLI is not installed"}}},
		{Name: "drafts", Usage: "keep tasks to start later, on any machine", Action: action(0, 0, listDrafts), Subcommands: []*cli.Command{
			{Name: "ls", Usage: "list the drafts", Action: action(0, 0, listDrafts)},
			{Name: "save", Usage: "save a task; `new --draft ID` starts it", ArgsUsage: "TASK|-", Action: action(1, 1, saveDraft),
				Flags: append(newAgentFlags(), &cli.StringFlag{Name: "id", Usage: "replace the draft `ID`"})},
			{Name: "rm", Usage: "discard a draft", ArgsUsage: "ID", Action: action(1, 1, func(s *session) error {
				return call(s, api.DraftsRemove, api.DraftRef{ID: s.arg(0)}, func(api.None) { s.out.line("Discarded %s.", s.arg(0)) })
			})},
		}},
	}
}

func listProjects(s *session) error { return call(s, api.ProjectsList, api.None{}, s.showProjects) }

func (s *session) showProjects(projects []api.Project) {
	if len(projects) == 0 {
		s.out.line("No projects. A folder becomes one when an agent starts in it.")
		return
	}
	machines, _ := api.MachinesList.Call(s.ctx, s, api.None{})
	var rows [][]cell
	for _, p := range projects {
		var folders []string
		for _, m := range machines {
			if path := p.Paths[m.ID]; path != "" {
				folders = append(folders, m.Name+":"+path)
			}
			if p.Machine == string(m.ID) {
				p.Machine = m.Name
			}
		}
		rows = append(rows, []cell{{p.Name, bold}, {p.ID, dim}, {p.Machine, plain}, {p.Profile, plain}, {p.Setup, plain}, {strings.Join(folders, " "), plain}})
	}
	s.out.table([]string{"NAME", "ID", "MACHINE", "PROFILE", "SET-UP", "FOLDERS"}, rows)
}

func (s *session) showProject(p api.Project) { s.showProjects([]api.Project{p}) }

func addProject(s *session) (err error) {
	dir := s.arg(0)
	if !strings.HasPrefix(dir, "~/") {
		if dir, err = filepath.Abs(dir); err != nil {
			return err
		}
	}
	return call(s, api.ProjectsAdd, api.AddProject{On: api.On{Machine: s.String("machine")}, Dir: dir, Name: s.String("name")}, s.showProject)
}

func updateProject(s *session) error {
	ref, err := projectRef(s.arg(0))
	if err != nil {
		return err
	}
	return call(s, api.ProjectsUpdate, api.UpdateProject{
		Project: ref, Name: s.optional("name"), Machine: s.optional("machine"), Profile: s.optional("profile"), Setup: s.optional("setup"),
	}, s.showProject)
}

func listProfiles(s *session) error {
	profiles, err := api.ProfilesList.Call(s.ctx, s, api.On{Machine: s.String("machine")})
	if err != nil {
		return err
	}
	profiles = slices.DeleteFunc(profiles, func(p api.Profile) bool { return !p.Installed && !s.Bool("all") })
	defer s.warnOfProblems()
	return s.print(profiles, func() {
		var rows [][]cell
		for _, p := range profiles {
			var notes []string
			for note, applies := range map[string]bool{"default": p.Default, "no prompts": p.Unattended && p.Kind != api.Shell, "not installed": !p.Installed} {
				if applies {
					notes = append(notes, note)
				}
			}
			slices.Sort(notes)
			rows = append(rows, []cell{{p.Name, bold}, {string(p.Kind), plain}, {p.Program, plain}, {strings.Join(notes, ", "), dim}})
		}
		s.out.table([]string{"PROFILE", "KIND", "PROGRAM", ""}, rows)
	})
}

func listDrafts(s *session) error {
	return call(s, api.DraftsList, api.None{}, func(drafts []api.Draft) {
		if len(drafts) == 0 {
			s.out.line("No drafts.")
			return
		}
		var rows [][]cell
		for _, d := range drafts {
			rows = append(rows, []cell{{d.ID, bold}, {ago(d.Saved), dim}, {d.New.Machine, plain}, {d.New.Project, plain},
				{cmp.Or(d.New.Profile, string(d.New.Kind)), plain}, {d.New.Task, plain}})
		}
		s.out.table([]string{"ID", "SAVED", "MACHINE", "PROJECT", "PROFILE", "TASK"}, rows)
	})
}

func saveDraft(s *session) error {
	n, err := s.newAgentParams()
	if err != nil {
		return err
	}
	return call(s, api.DraftsSave, api.Draft{ID: s.String("id"), New: n}, func(d api.Draft) {
		s.out.styled(cell{d.ID, bold}, cell{fmt.Sprintf("  `hesperctl new --draft %s` starts it.", d.ID), plain})
	})
}

func (s *session) draft(id string) (api.NewAgent, error) {
	drafts, err := api.DraftsList.Call(s.ctx, s, api.None{})
	if at := slices.IndexFunc(drafts, func(d api.Draft) bool { return d.ID == id }); at >= 0 {
		return drafts[at].New, nil
	}
	return api.NewAgent{}, cmp.Or[error](err, api.Errorf(api.NotFound, "no draft %q", id))
}

package team

import (
	"cmp"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/tailscale/hujson"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"hesper/node/api"
	"hesper/node/settings"
)

// A team's folder has tuningFile, and a folder for each role with the others.
const (
	tuningFile  = "team.json"
	roleFile    = "role.json"
	personaFile = "persona.md"
	memoryFile  = "memory.md"
	skillsDir   = "skills"

	maxMembers = 24
)

// seed is a new team's folder.
//
//go:embed seed
var seed embed.FS

// tuning is team.json.
type tuning struct {
	Main         string       `json:"main"`
	MaxExchanges int          `json:"maxExchanges"`
	SleepAfter   api.Duration `json:"sleepAfter"`
	StallAfter   api.Duration `json:"stallAfter"`
	Safe         []string     `json:"safe"`
}

func (t *tuning) check() error {
	for key, value := range map[string]int64{"maxExchanges": int64(t.MaxExchanges), "sleepAfter": int64(t.SleepAfter), "stallAfter": int64(t.StallAfter)} {
		if value <= 0 {
			return settings.Invalid(fmt.Errorf("%s must be above zero", key), key)
		}
	}
	if slices.ContainsFunc(t.Safe, func(command string) bool { return strings.TrimSpace(command) == "" }) {
		return settings.Invalid(errors.New("safe has an empty command"), "safe")
	}
	return nil
}

// role is role.json, and the name of its folder.
type role struct {
	name    string
	Title   string   `json:"title"`
	Duty    api.Duty `json:"duty"`
	Machine string   `json:"machine"`
	Kind    api.Kind `json:"kind"`
	Profile string   `json:"profile"`
	Model   string   `json:"model"`
}

func (r *role) check() error {
	if !slices.Contains(api.Duties, r.Duty) {
		return settings.Invalid(fmt.Errorf("the duty %q is not one of %v", r.Duty, api.Duties), "duty")
	}
	if r.Kind == api.Shell {
		return settings.Invalid(errors.New("a shell cannot be a member"), "kind")
	}
	if err := settings.CheckKind(r.Kind); err != nil && r.Kind != "" {
		return settings.Invalid(err, "kind")
	}
	return nil
}

func (r role) hasWorktree() bool { return r.Duty == api.Engineer || r.Duty == api.Reviewer }

// placement is all that a role says which a running agent cannot take up.
func (r role) placement() string {
	return fmt.Sprint(r.Machine, "/", r.Kind, "/", r.Profile, "/", r.hasWorktree())
}

func title(name string) string {
	if name == "" {
		return ""
	}
	return strings.ToUpper(name[:1]) + name[1:]
}

func checkName(name string) error {
	reserved := []string{generalChannel, teamChannel, api.FromPerson, api.FromHesper, "self"}
	if !validName.MatchString(name) || slices.Contains(reserved, name) || ticketNumber(name) > 0 {
		return api.Errorf(api.Usage, "%.40q cannot be a member's name", name).
			WithHint("use up to 24 lower-case letters, digits and dashes, and not a ticket's id or %s", strings.Join(reserved, ", "))
	}
	return nil
}

func decode[T any](path string, into *T, check func(*T) error) error {
	content, err := settings.Read(path)
	if err == nil {
		err = settings.Decode(content, into, check)
	}
	if err != nil {
		return api.Errorf(api.Failed, "%s: %w", path, err)
	}
	return nil
}

func readRole(files, name string) (role, error) {
	r, path := role{name: name}, filepath.Join(files, name, roleFile)
	if err := checkName(name); err != nil {
		return r, fmt.Errorf("%s: %w", filepath.Dir(path), err)
	}
	if err := decode(path, &r, (*role).check); err != nil {
		return r, err
	}
	if r.Title = api.Line(cmp.Or(r.Title, string(r.Duty)), 80); r.Duty == "" {
		return r, api.Errorf(api.Failed, "%s is missing or empty", path)
	}
	return r, nil
}

// readTeam reads a team's folder, with the roles in the order of their duties.
func readTeam(files string) (tuning, []role, error) {
	tune := tuning{MaxExchanges: 12, SleepAfter: api.Duration(5 * time.Minute), StallAfter: api.Duration(10 * time.Minute)}
	if err := decode(filepath.Join(files, tuningFile), &tune, (*tuning).check); err != nil {
		return tune, nil, err
	}
	entries, err := os.ReadDir(files)
	if err != nil {
		return tune, nil, err
	}
	var roles []role
	count := map[api.Duty]int{}
	for _, entry := range entries {
		if info, err := os.Stat(filepath.Join(files, entry.Name())); err != nil || !info.IsDir() || entry.Name()[0] == '.' {
			continue
		}
		r, err := readRole(files, entry.Name())
		if err == nil {
			_, err = character(files, r.name)
		}
		if err != nil {
			return tune, nil, err
		}
		roles = append(roles, r)
		count[r.Duty]++
	}
	slices.SortStableFunc(roles, func(a, b role) int { return slices.Index(api.Duties, a.Duty) - slices.Index(api.Duties, b.Duty) })
	switch {
	case count[api.Manager] != 1 || count[api.Engineer] == 0 || count[api.Reviewer] == 0:
		err = api.Errorf(api.Failed, "%s: a team needs one manager, an engineer and a reviewer, and has %d, %d and %d",
			files, count[api.Manager], count[api.Engineer], count[api.Reviewer])
	case len(roles) > maxMembers:
		err = api.Errorf(api.TooLarge, "%s: a team has at most %d members", files, maxMembers)
	}
	return tune, roles, err
}

// readText reads a file as any editor saves it. A missing one is empty.
func readText(path string) (string, error) {
	content, err := settings.Read(path)
	if err == nil {
		content, _, err = transform.Bytes(unicode.BOMOverride(encoding.Nop.NewDecoder()), content)
	}
	if err == nil && !utf8.Valid(content) {
		err = errors.New("the text is not UTF-8")
	}
	if err != nil {
		return "", api.Errorf(api.Failed, "%s: %w", path, err)
	}
	return strings.TrimSpace(strings.ReplaceAll(string(content), "\r\n", "\n")), nil
}

// character is a member's persona, skills and memory, as one text.
func character(files, name string) (string, error) {
	dir := filepath.Join(files, name)
	skills, _ := fs.Glob(os.DirFS(dir), skillsDir+"/*.md")
	var all []string
	for _, file := range slices.Concat([]string{personaFile}, skills, []string{memoryFile}) {
		text, err := readText(filepath.Join(dir, file))
		if err != nil {
			return "", err
		}
		if text != "" && file == memoryFile {
			text = "# Your memory\n\n" + text
		}
		if text != "" {
			all = append(all, text)
		}
	}
	whole := strings.Join(all, "\n\n")
	if len(whole) > api.MaxPost {
		return "", api.Errorf(api.TooLarge, "%s: the persona, skills and memory are over the limit of %d KiB", dir, api.MaxPost>>10)
	}
	return whole, nil
}

// plant makes a folder whole or not at all, unless it exists.
func plant(dir string, fill func(draft string) error) error {
	if _, err := os.Lstat(dir); err == nil {
		return nil
	}
	if err := os.MkdirAll(filepath.Dir(dir), 0o700); err != nil {
		return err
	}
	draft, err := os.MkdirTemp(filepath.Dir(dir), ".new-")
	if err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(draft) }()
	if err := fill(draft); err != nil {
		return err
	}
	return os.Rename(draft, dir)
}

func plantTeam(files string) error {
	return plant(files, func(draft string) error {
		tree, err := fs.Sub(seed, "seed")
		if err != nil {
			return err
		}
		return os.CopyFS(draft, tree)
	})
}

func plantRole(files string, d api.RoleDraft) error {
	return plant(filepath.Join(files, d.Name), func(draft string) error {
		spec, err := api.Marshal(role{Title: d.Title, Duty: d.Duty})
		if err == nil {
			spec, err = hujson.Format(spec)
		}
		err = errors.Join(err, os.Mkdir(filepath.Join(draft, skillsDir), 0o700))
		for file, text := range map[string]string{roleFile: string(spec), personaFile: d.Persona, skillsDir + "/craft.md": d.Skills} {
			err = errors.Join(err, os.WriteFile(filepath.Join(draft, file), []byte(strings.TrimSpace(text)+"\n"), 0o600))
		}
		return err
	})
}

// setField changes one value of a role's file, and keeps its comments.
func setField(files, name, field, value string) error {
	path := filepath.Join(files, name, roleFile)
	text, err := readText(path)
	if err != nil {
		return err
	}
	tree, err := hujson.Parse([]byte(text + "\n"))
	if err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	if old := tree.Find("/" + field); old != nil {
		old.Value = hujson.String(value)
	} else if err := tree.Patch(fmt.Appendf(nil, `[{"op": "add", "path": "/%s", "value": %s}]`, field, []byte(hujson.String(value)))); err != nil {
		return fmt.Errorf("%s: %w", path, err)
	}
	return replaceFile(path, tree.Pack())
}

// replaceFile writes a file in one step, through a link if it is one.
func replaceFile(path string, content []byte) error {
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	if err := os.WriteFile(path+".new", content, 0o600); err != nil {
		return err
	}
	return os.Rename(path+".new", path)
}

package diff

import (
	"cmp"
	"math/bits"
	"regexp"
	"slices"
	"strings"
)

// area is a kind of file, known by its path. The first that matches counts.
type area struct {
	pattern *regexp.Regexp
	score   int
	risk    string
}

var (
	tests = area{regexp.MustCompile(`(^|/)(tests?|specs?|__tests__|testdata|e2e)/|[._-](test|spec)s?\.\w+$|(^|/)test_[^/]*$`), -12, ""}
	areas = []area{
		{regexp.MustCompile(`(^|/)(\.env(\.[^/]*)?|\.npmrc|\.netrc|id_(rsa|ed25519))$|\.(pem|key|p12)$`), 60, "secrets"},
		{regexp.MustCompile(`(^|/)(\.(claude|codex|opencode|hesper|husky|githooks)/|(\.mcp\.json|opencode\.jsonc?|agents\.md|claude\.md|\.gitattributes|\.gitignore|\.envrc)$)`), 45, "steers tools"},
		{regexp.MustCompile(`(^|/)(\.github/|\.circleci/|\.ci/|\.gitlab-ci|jenkinsfile|dockerfile|(docker-)?compose\.ya?ml)|\.tf$`), 40, "CI or deployment"},
		{regexp.MustCompile(`(^|/)(vendor|node_modules|dist)/|[.-]lock(\.\w+)?$|(^|/)go\.sum$|\.(min\.\w+|pb\.go|snap|map)$`), -45, ""},
		tests,
		{regexp.MustCompile(`\.(md|rst|adoc|png|jpe?g|gif|svg|webp)$|(^|/)(docs?/|license|changelog)`), -25, ""},
		{regexp.MustCompile(`(^|[/._-])(auth[nz]?|authenticat\w*|authori[sz]\w*|oauth|login|passwords?|secrets?|credentials?|crypto|permissions?|security|payments?|billing)([/._-]|$)`), 40, "security"},
		{regexp.MustCompile(`(^|/)(migrations?|migrate)/|\.sql$|(^|/)schema\.`), 35, "database"},
		{regexp.MustCompile(`(^|/)(go\.mod|package\.json|cargo\.toml|pyproject\.toml|requirements[^/]*\.txt|gemfile|pom\.xml|build\.gradle(\.kts)?|makefile)$`), 25, "build or dependencies"},
	}
)

// assess fills in the file's risks, and returns a score that is higher for more risk.
func (f *File) assess() int {
	score := bits.Len(uint(f.Added + 2*f.Removed))
	flag := func(risk string, points int) {
		if score += points; risk != "" {
			f.Risks = append(f.Risks, risk)
		}
	}
	path := strings.ToLower(f.Path)
	var in area
	if i := slices.IndexFunc(areas, func(a area) bool { return a.pattern.MatchString(path) }); i >= 0 {
		in = areas[i]
	}
	flag(in.risk, in.score)
	switch {
	case in == tests && f.Removed > f.Added:
		flag("tests removed", 42)
	case f.New.Absent():
		flag("", 10)
	case f.New.Executable() && !f.Old.Executable():
		flag("executable", 15)
	case f.New.Submodule():
		flag("submodule", 20)
	case !f.New.Regular():
		flag("symbolic link", 20)
	}
	return score
}

func sortByRisk(files []File) {
	scores := make(map[string]int, len(files))
	for i := range files {
		scores[files[i].Path] = files[i].assess()
	}
	slices.SortFunc(files, func(a, b File) int { return cmp.Or(scores[b.Path]-scores[a.Path], strings.Compare(a.Path, b.Path)) })
}

package trust

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"hesper/node/api"
)

const (
	maxName = 40
	// shortID is how much of an id tells machines apart on a screen.
	shortID = 4
)

var notInName = regexp.MustCompile(`[^a-zA-Z0-9._-]+`)

// CleanName makes any text a machine's name. Names are ASCII, so that no two
// look alike, and can be typed in a shell unquoted.
func CleanName(text string) string {
	name := strings.Trim(notInName.ReplaceAllString(text[:min(len(text), 4*maxName)], "-"), "-._")
	name = cmp.Or(name[:min(len(name), maxName)], "machine")
	if strings.EqualFold(name, "auto") {
		return name + "-machine"
	}
	return name
}

// CheckName refuses a name that CleanName would change.
func CheckName(name string) error {
	if CleanName(name) != name {
		return api.Errorf(api.Usage, "%.60q cannot be a machine's name", name).
			WithHint("use up to %d letters, digits, dots, dashes and underscores, and not the word auto", maxName)
	}
	return nil
}

// OwnName is the last name that a machine gave itself.
func (r *Roll) OwnName(id ID) (Name, bool) {
	for _, s := range slices.Backward(r.statements) {
		if s.Name != nil && s.Author == id {
			return *s.Name, true
		}
	}
	return Name{}, false
}

// PlainName is a machine's name before clashes are settled.
func (r *Roll) PlainName(id ID) string {
	if own, ok := r.OwnName(id); ok {
		return CleanName(own.Name)
	}
	for _, s := range r.statements {
		if s.Admission != nil && s.Admission.Machine == id {
			return CleanName(s.Admission.Name)
		}
	}
	return CleanName(string(id[:min(len(id), 2*shortID)]))
}

// Name is unique among members, and still known for a machine that has left.
func (r *Roll) Name(id ID) string {
	if name, ok := r.names[id]; ok {
		return name
	}
	return r.PlainName(id)
}

// uniqueNames adds part of the id to every name that is shared, so that nobody
// can take a name over, and lengthens that part until no two are the same.
func (r *Roll) uniqueNames() map[ID]string {
	plain, names := map[ID]string{}, map[ID]string{}
	for id := range r.members {
		plain[id] = r.PlainName(id)
		names[id] = plain[id]
	}
	for length := shortID; ; length += shortID {
		holders := map[string][]ID{}
		for id, name := range names {
			holders[strings.ToLower(name)] = append(holders[strings.ToLower(name)], id)
		}
		if len(holders) == len(names) {
			return names
		}
		for _, ids := range holders {
			if len(ids) == 1 {
				continue
			}
			for _, id := range ids {
				names[id] = plain[id] + "-" + string(id[:min(len(id), length)])
			}
		}
	}
}

// Resolve finds a member by its name, its id or the start of its id.
func (r *Roll) Resolve(text string) (ID, error) {
	for _, matches := range []func(ID) bool{
		func(id ID) bool { return string(id) == text },
		func(id ID) bool { return strings.EqualFold(r.names[id], text) },
		func(id ID) bool { return strings.EqualFold(r.PlainName(id), text) },
		func(id ID) bool { return len(text) >= 2*shortID && strings.HasPrefix(string(id), text) },
	} {
		switch found := slices.DeleteFunc(r.Members(), func(id ID) bool { return !matches(id) }); len(found) {
		case 0:
		case 1:
			return found[0], nil
		default:
			return "", api.Errorf(api.Ambiguous, "%q could be %s", text, strings.Join(r.Names(found), " or ")).
				WithHint("name one in full; `hesperctl machines rename` or `revoke` ends the clash")
		}
	}
	return "", api.Errorf(api.NotFound, "there is no machine named %.60q in this pool", text).
		WithHint("the pool has %s; `hesperctl pair` adds a machine", strings.Join(r.Names(r.Members()), ", "))
}

// Names names machines, in alphabetical order. The result is never nil.
func (r *Roll) Names(ids []ID) []string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = r.Name(id)
	}
	slices.Sort(names)
	return names
}

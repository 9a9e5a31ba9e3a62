package workspace

import (
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"
)

var randomTrees = 8

// awkward names collide as files and folders, and need every kind of quoting.
var awkward = []string{"a", "b", "with space", "quo\"te\\", "line\nbreak", "é日本", "-flag", ":(top)*", "%41"}

// scramble makes random changes of the kinds that a person or an agent makes.
func scramble(t *testing.T, random *rand.Rand, r Repo) {
	git := func(args ...string) {
		// Many random commands make no sense, such as adding what is not there.
		_ = exec.Command("git", append([]string{"-C", r.Root, "--literal-pathspecs"}, args...)...).Run()
	}
	var used []string
	for range 25 {
		name := awkward[random.IntN(len(awkward))]
		if len(used) > 0 && random.IntN(2) == 0 {
			name = used[random.IntN(len(used))]
		} else if random.IntN(2) == 0 {
			name = filepath.Join(awkward[random.IntN(3)], name)
		}
		used = append(used, name)
		path := filepath.Join(r.Root, name)
		makeRoom := func() {
			if info, err := os.Lstat(filepath.Dir(path)); err == nil && !info.IsDir() {
				check(t, os.Remove(filepath.Dir(path)))
			}
			check(t, os.MkdirAll(filepath.Dir(path), 0o755))
			check(t, os.RemoveAll(path))
		}
		switch random.IntN(12) {
		case 0, 1, 2, 3:
			makeRoom()
			content := make([]byte, random.IntN(3)*random.IntN(200))
			for i := range content {
				content[i] = "\x00\r\nab\xff"[random.IntN(6)]
			}
			check(t, os.WriteFile(path, content, []os.FileMode{0o644, 0o755}[random.IntN(2)]))
		case 4:
			makeRoom()
			check(t, os.Symlink([]string{"a", "../outside", "/nowhere"}[random.IntN(3)], path))
		case 5:
			makeRoom()
		case 6, 7:
			git("add", "-A", "--", name)
		case 8:
			git("add", "-A")
		case 9:
			git("rm", "-rqf", "--cached", "--", name)
		case 10:
			git("commit", "-qm", "random")
		case 11:
			git("checkout", "-q", "--detach")
		}
	}
}

func TestRandomTreesSurviveARoundTrip(t *testing.T) {
	t.Parallel()
	for seed := range randomTrees {
		t.Run(strconv.Itoa(seed), func(t *testing.T) {
			t.Parallel()
			random := rand.New(rand.NewPCG(uint64(seed), 0))
			a, b := build(t, "git init -q"), build(t, "git init -q")
			for range 3 {
				scramble(t, random, a)
				mirror(t, a, b)
				sameState(t, a, b)
				a, b = b, a
			}
		})
	}
}

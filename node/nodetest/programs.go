package nodetest

import (
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"

	"github.com/gofrs/flock"
)

var checkout = sync.OnceValues(func() (string, error) {
	file, err := output(exec.Command("go", "env", "GOMOD"))
	return filepath.Dir(strings.TrimSpace(file)), err
})

// Checkout returns the root of the source tree.
func Checkout(t T) string {
	t.Helper()
	dir, err := checkout()
	must(t, err)
	return dir
}

func binDir(t T) (dir string, ready bool) {
	t.Helper()
	if dir := os.Getenv("HESPER_TEST_BIN"); dir != "" {
		dir, err := filepath.Abs(dir)
		must(t, err)
		return dir, true
	}
	return cacheDir(t, "bin", Checkout(t)), false
}

// Program returns the path of one of the programs under cmd, up to date.
func Program(t T, name string) string {
	t.Helper()
	dir, ready := binDir(t)
	path := filepath.Join(dir, name)
	if !ready {
		build := exec.Command("go", "build", "-trimpath", "-buildvcs=false", "-o", path, "./cmd/"+name)
		build.Dir = Checkout(t)
		if name == "hesper-app" { // its tags are in app/window/window.mk
			build = exec.Command("make", "-C", Checkout(t), "window", "WINDOW_DIR="+dir)
		}
		if name == "hesperctl" || name == "hesper-keeper" { // as in the Makefile
			build.Env = append(os.Environ(), "CGO_ENABLED=0")
		}
		must(t, prepareOnce(path, func() error {
			if name == "hesperd" { // it embeds the wall's page
				if _, err := output(exec.Command("make", "-C", build.Dir, "generate")); err != nil {
					return err
				}
			}
			_, err := output(build)
			return err
		}))
	}
	return path
}

// cacheDir returns a folder outside the checkout that is particular to key.
func cacheDir(t T, name, key string) string {
	t.Helper()
	cache, err := os.UserCacheDir()
	must(t, err)
	sum := sha256.Sum256([]byte(key))
	dir := filepath.Join(cache, "hesper", fmt.Sprintf("%s-%x", name, sum[:6]))
	must(t, os.MkdirAll(dir, 0o755))
	return dir
}

var prepared sync.Map // path to func() error

// prepareOnce runs prepare once in this process, and never at the same time
// as the tests of another package prepare the same path.
func prepareOnce(path string, prepare func() error) error {
	once, _ := prepared.LoadOrStore(path, sync.OnceValue(func() error {
		lock := flock.New(path + ".lock")
		if err := lock.Lock(); err != nil {
			return err
		}
		defer lock.Close()
		return prepare()
	}))
	return once.(func() error)()
}

// output runs cmd and returns its standard output. An error carries the rest.
func output(cmd *exec.Cmd) (string, error) {
	var stderr strings.Builder
	cmd.Stderr = &stderr
	stdout, err := cmd.Output()
	if err != nil {
		err = fmt.Errorf("%s: %w\n%s%s", strings.Join(cmd.Args, " "), err, stdout, &stderr)
	}
	return string(stdout), err
}

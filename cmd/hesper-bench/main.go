// Command hesper-bench measures Hesper beside its peers in one run, and prints
// Markdown. Each file registers its own benchmarks.
//
//	hesper-bench [-quick] [-all] [-list] [NAME...]
package main

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"

	"hesper/node/nodetest"
)

type benchmark struct {
	method string
	run    func(*bench)
}

var (
	benchmarks = map[string]benchmark{}
	children   = map[string]func(args []string) error{}
)

// register adds a benchmark. method says how it measures, for the report.
// Use it as: var _ = register(...).
func register(name, method string, run func(*bench)) bool {
	benchmarks[name] = benchmark{method, run}
	return true
}

// registerChild adds a helper program, which bench.child names.
func registerChild(name string, run func(args []string) error) bool {
	children[name] = run
	return true
}

// bench is one run of a benchmark. As a nodetest.T it builds labs and fails.
type bench struct {
	nodetest.T
	// quick asks for a short run that only shows that the benchmark works.
	quick bool
	rows  []row
}

// count picks a size for a full or a quick run.
func (b *bench) count(full, quick int) int {
	if b.quick {
		return quick
	}
	return full
}

// check fails the benchmark on an error.
func (b *bench) check(err error) {
	if err != nil {
		b.Fatalf("%v", err)
	}
}

// child returns the command line that runs a registered helper.
func (b *bench) child(name string, args ...string) []string {
	self, err := os.Executable()
	b.check(err)
	return append([]string{self, "child", name}, args...)
}

func main() {
	var err error
	if len(os.Args) > 2 && os.Args[1] == "child" && children[os.Args[2]] != nil {
		err = children[os.Args[2]](os.Args[3:])
	} else {
		err = run()
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "hesper-bench:", err)
		os.Exit(1)
	}
}

func run() error {
	quick := flag.Bool("quick", false, "short runs, too noisy to quote")
	list := flag.Bool("list", false, "print the benchmarks' names")
	flag.Parse()
	all := slices.Sorted(maps.Keys(benchmarks))
	if *list {
		fmt.Println(strings.Join(all, "\n"))
		return nil
	}
	names := flag.Args()
	for _, name := range names {
		if !slices.Contains(all, name) {
			return fmt.Errorf("no benchmark %q; there are: %s", name, strings.Join(all, ", "))
		}
	}
	if len(names) == 0 {
		names = all
	}
	var failures error
	for _, name := range names {
		fmt.Printf("### %s\n\n%s\n\n", name, strings.Join(strings.Fields(benchmarks[name].method), " "))
		b := &bench{quick: *quick}
		err := nodetest.Run(os.Stderr, func(t nodetest.T) {
			b.T = t
			benchmarks[name].run(b)
		})
		fmt.Print(table(b.rows))
		if errors.Is(err, nodetest.ErrSkipped) {
			fmt.Printf("Not measured: %v\n\n", err)
		} else if err != nil {
			fmt.Print("Failed.\n\n")
			failures = errors.Join(failures, fmt.Errorf("%s: %w", name, err))
		}
	}
	return failures
}

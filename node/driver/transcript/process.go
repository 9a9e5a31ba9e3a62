package transcript

import (
	"context"
	"slices"
	"strings"

	"github.com/shirou/gopsutil/v4/process"
)

// Running reports whether a process of a program names a conversation on its
// command line, or is one that holds says has it.
func Running(ctx context.Context, program string, src Source, holds func(*process.Process) bool) bool {
	all, _ := process.ProcessesWithContext(ctx) // one that cannot be seen is not the person's
	return slices.ContainsFunc(all, func(p *process.Process) bool {
		if name, _ := p.NameWithContext(ctx); !strings.Contains(name, program) {
			return false
		}
		argv, _ := p.CmdlineSliceWithContext(ctx)
		return holds(p) || slices.Contains(argv, src.Conversation) && !slices.ContainsFunc(argv, func(word string) bool {
			return word == "fork" || word == "--fork" || word == "export"
		})
	})
}

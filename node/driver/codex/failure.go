package codex

import (
	"bytes"
	"cmp"
	"io"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/tidwall/gjson"

	"hesper/node/driver"
)

// tailSize holds the last few records of a rollout, which are small after a failure.
const tailSize = 256 << 10

// explainFailure applies the error that ended the last turn, for which Codex
// has no hook. It reports whether the rollout has one.
func explainFailure(m *driver.Machine, signal string) bool {
	problem, limited, reset := lastFailure(readTail(m.Transcript))
	if limited {
		m.Hold(signal, reset)
	} else if problem != "" {
		m.Fail(signal, problem)
	}
	return limited || problem != ""
}

// readTail returns nothing for a file that cannot be read: the error then shows without its reason.
func readTail(path string) []byte {
	file, err := os.Open(path)
	if err != nil {
		return nil
	}
	defer file.Close()
	size, _ := file.Seek(0, io.SeekEnd)
	tail, _ := io.ReadAll(io.NewSectionReader(file, max(0, size-tailSize), tailSize))
	return tail
}

func lastFailure(tail []byte) (problem string, limited bool, reset time.Time) {
	for _, line := range slices.Backward(bytes.Split(tail, []byte("\n"))) {
		record := gjson.GetBytes(line, "payload")
		switch record.Get("type").Str {
		case "task_started":
			return problem, limited, reset
		case "task_complete":
			problem = record.Get("error.message").Str
			problem = cmp.Or(gjson.Get(problem, "error.message").Str, problem)
			limited = record.Get("error.codex_error_info").Str == "usage_limit_exceeded"
			if !limited {
				return problem, false, reset
			}
		case "token_count":
			// Of the short and the long window, the later one that is used up decides.
			for _, window := range record.Get("rate_limits.[primary,secondary]").Array() {
				if at := time.Unix(window.Get("resets_at").Int(), 0); window.Get("used_percent").Num >= 100 && at.Unix() > 0 && at.After(reset) {
					reset = at
				}
			}
			if limited {
				return problem, true, reset
			}
		}
	}
	return problem, limited, reset
}

// dropAborted ends the jobs of subagents that were interrupted or refused,
// which fires no hook. Their rollouts lie beside the conversation's.
func dropAborted(m *driver.Machine) {
	if m.Transcript == "" {
		return
	}
	sessions := filepath.Join(m.Transcript, "../../../..") // YYYY/MM/DD/rollout
	for _, job := range m.Subagents() {
		path, _ := findNewest(sessions, "-"+job.ID+".jsonl")
		tail := readTail(path)
		ended := max(bytes.LastIndex(tail, []byte(`"type":"turn_aborted"`)), bytes.LastIndex(tail, []byte(`"type":"task_complete"`)))
		if ended > bytes.LastIndex(tail, []byte(`"type":"task_started"`)) {
			m.Job(job, false)
		}
	}
}

package setup

import (
	"encoding/xml"
	"errors"
	"io"
	"os"
	"strings"
	"testing"

	"hesper/app/daemon"
	"hesper/node/api"
)

func TestTheLaunchAgentIsWellFormedForAnyPath(t *testing.T) {
	paths := api.Paths{Home: t.TempDir(), Bin: "/Apps/R&D <1>/bin", State: t.TempDir()}
	t.Setenv("PATH", "") // no launchctl
	for _, variable := range []string{"CLAUDE_CONFIG_DIR", "XDG_CONFIG_HOME", "XDG_DATA_HOME"} {
		t.Setenv(variable, "")
	}
	Run(t.Context(), paths, Options{OS: "darwin"})
	service := daemon.ServiceFor(paths, "darwin")
	file, err := os.Open(service.Path)
	if err != nil || !service.Installed() {
		t.Fatal(err)
	}
	defer file.Close()
	var texts []string
	for dec := xml.NewDecoder(file); err == nil; {
		var token xml.Token
		token, err = dec.Token()
		if text, ok := token.(xml.CharData); ok {
			texts = append(texts, string(text))
		}
	}
	if all := strings.Join(texts, "|"); !errors.Is(err, io.EOF) || !strings.Contains(all, "|/Apps/R&D <1>/bin/hesperd|serve|") {
		t.Fatalf("%v in %s", err, all)
	}
}

func FuzzAnEntryIsSetOnceAndRemoved(f *testing.F) {
	f.Add("{\n  // mine\n  \"mcp\": {\"other\": 1,},\n}\n")
	f.Add("\ufeff{}")
	f.Fuzz(func(t *testing.T, old string) {
		keys := []string{"mcp", "hesper"}
		set, err := patch([]byte(old), "x", keys)
		if err != nil {
			return
		}
		again, _ := patch(set, "x", keys)
		removed, err := patch(set, nil, keys)
		if string(again) != string(set) || err != nil || len(removed) >= len(set) {
			t.Fatalf("%q became %q, %q and %q, %v", old, set, again, removed, err)
		}
	})
}

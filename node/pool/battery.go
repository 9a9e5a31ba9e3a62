package pool

import (
	"context"
	"io/fs"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strconv"
	"strings"
	"time"

	"hesper/node/api"
)

// ReadBattery returns this machine's battery, or nil if it has none.
func ReadBattery() *api.Battery {
	if runtime.GOOS != "darwin" {
		return sysfsBattery(os.DirFS("/sys/class/power_supply"))
	}
	ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
	defer cancel()
	report, _ := exec.CommandContext(ctx, "/usr/bin/pmset", "-g", "batt").Output()
	return pmsetBattery(string(report))
}

// sysfsBattery averages the machine's own batteries, leaving out its mouse's.
func sysfsBattery(supplies fs.FS) *api.Battery {
	var battery api.Battery
	count := 0
	entries, _ := fs.ReadDir(supplies, ".")
	for _, entry := range entries {
		read := func(name string) string {
			text, _ := fs.ReadFile(supplies, entry.Name()+"/"+name)
			return strings.TrimSpace(string(text))
		}
		percent, err := strconv.Atoi(read("capacity"))
		if err != nil || read("type") != "Battery" || read("scope") == "Device" {
			continue
		}
		count++
		battery.Percent += percent
		battery.OnBattery = battery.OnBattery || read("status") == "Discharging"
	}
	if count == 0 {
		return nil
	}
	battery.Percent /= count
	return &battery
}

var pmsetCharge = regexp.MustCompile(`InternalBattery.*?(\d{1,3})%`)

func pmsetBattery(report string) *api.Battery {
	match := pmsetCharge.FindStringSubmatch(report)
	if match == nil {
		return nil
	}
	percent, _ := strconv.Atoi(match[1])
	return &api.Battery{Percent: percent, OnBattery: strings.Contains(report, "'Battery Power'")}
}

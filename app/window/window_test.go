package window_test

import (
	"fmt"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"hesper/node/nodetest"
	"hesper/node/nodetest/model"
)

func TestAppOnADesktop(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("it drives the app through X11 and D-Bus")
	}
	t.Parallel()
	lab := nodetest.New(t)
	m := lab.Machine("laptop")
	m.InstallAgents()
	m.StartDaemon()
	d := newDesktop(t, m)
	dir := m.Project("api")
	lab.Model.Script("thrice",
		model.Step{Call: model.Shell("touch one")}, model.Step{Call: model.Shell("touch '<b>two</b>'")},
		model.Step{Call: model.Shell("touch three")}, model.Step{Text: "Done."})
	shell := m.NewAgent("--kind", "shell", "--name", "Console", "--project", dir)
	claude := m.NewAgent("@thrice", "--name", "fix_it", "--project", dir)
	m.AwaitState(claude.ID, "approval")
	awaitAgents := func(want int) {
		t.Helper()
		nodetest.Await(t, fmt.Sprint(want, " agents"), func() bool { return len(m.Agents()) == want })
	}

	m.Ctl("open")
	d.awaitWindows("(1) Hesper")
	d.awaitTray("1 needs you")
	d.awaitTray("fix__it needs you")

	t.Log("a second launch steers the first, and the terminal gets its keys")
	m.Ctl("open", "agent", shell.ID)
	nodetest.Await(t, "the terminal to take input", func() bool {
		d.xdo("key", "numbersign")
		return strings.Contains(m.Ctl("screen", shell.ID), "###")
	})
	d.xdo("type", "\nstty -isig; printf '\\033]52;c;Y29waWVk\\a'; echo raw$?; cat -v\n")
	m.AwaitScreen(shell.ID, "raw0")
	d.xdo("key", "y", "ctrl+w", "x")
	m.AwaitScreen(shell.ID, "raw0\nx")
	d.xdo("key", "ctrl+z")
	m.AwaitScreen(shell.ID, "\nx^Z")

	t.Log("what the agent copied can be pasted")
	nodetest.Await(t, "a paste", func() bool {
		d.xdo("key", "ctrl+shift+v")
		return strings.Contains(m.Ctl("screen", shell.ID), "copied")
	})

	t.Log("an agent's own window opens and closes")
	d.xdo("key", "ctrl+alt+shift+Return")
	d.awaitWindows("(1) Console", "(1) Hesper")
	d.xdo("key", "ctrl+shift+x")
	d.awaitWindows("(1) Hesper")

	t.Log("a menu works by its key and by mouse")
	d.xdo("key", "ctrl+alt+shift+a")
	awaitAgents(3)
	d.xdo("key", "ctrl+shift+0", "mousemove", "20", "12", "click", "1")
	nodetest.Await(t, "the File menu", func() bool { return d.search("^hesper$").Code == 0 })
	d.xdo("mousemove", "60", "62")
	d.picture("menu")
	d.xdo("click", "1")
	awaitAgents(4)

	t.Log("with no window, a request is a notification that opens its agent")
	d.xdo("getwindowfocus", "windowsize", "%1", "900", "600", "windowmove", "%1", "120", "90")
	m.AwaitFile(filepath.Join(m.StateDir, "windows.json"), `"x":120,"y":90,"width":900,"height":600`)
	d.xdo("key", "ctrl+shift+w")
	d.awaitWindows()
	m.Ctl("approve", claude.ID)
	id, got := d.awaitNotifications(1)
	if got.title != "fix_it needs you" || !strings.Contains(got.body, "&lt;b&gt;two") || got.route != "agent?agent="+claude.ID {
		t.Fatalf("%+v", got)
	}
	d.clickNotification(id)
	d.awaitWindows("(1) Hesper")
	nodetest.Await(t, "the window to be where the last one was", func() bool {
		return strings.Contains(m.Run("xdotool", "getwindowfocus", "getwindowgeometry", "--shell"), "X=120\nY=90\nWIDTH=900\nHEIGHT=600")
	})
	d.xdo("key", "ctrl+shift+w")
	d.awaitWindows()
	m.Ctl("approve", claude.ID)
	d.awaitNotifications(1)

	t.Log("the hotkey opens a window, and an answer withdraws the notification")
	d.xdo("key", "ctrl+super+j")
	d.awaitWindows("(1) Hesper")
	m.Ctl("approve", claude.ID)
	d.awaitNotifications(0)
	d.awaitWindows("Hesper")

	t.Log("the tray follows a restart of the daemon, and quitting stops no agent")
	m.StopDaemon()
	d.awaitTray("The daemon is not running")
	m.StartDaemon()
	d.awaitTray("Quit")()
	d.awaitWindows()
	if now := m.Agent(shell.ID); now.PID != shell.PID || len(m.Agents()) != 4 {
		t.Fatalf("%+v became %+v", shell, m.Agents())
	}
}

func TestOpenFallsBackToTheBrowser(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("a Mac can always start the app")
	}
	t.Parallel()
	nodetest.Program(t, "hesper-app")
	m := nodetest.New(t).Node("laptop")
	m.Setenv("DISPLAY", m.Path("no-display:0"))
	m.Setenv("DBUS_SESSION_BUS_ADDRESS", "unix:path="+m.Path("no-bus"))
	m.WriteFile(".local/bin/xdg-open", "#!/bin/sh\necho \"$1\" >opened\n")
	if result := m.Try("open"); result.Code != 0 || !strings.Contains(result.Stderr, "hesper-app did not start") {
		t.Fatal(result)
	}
	m.AwaitFile("opened", "ticket=")
}

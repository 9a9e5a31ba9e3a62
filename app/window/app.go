//go:build purego

package window

import (
	"crypto/sha256"
	_ "embed"
	"flag"
	"fmt"
	"log/slog"
	"os"
	"runtime"
	"syscall"

	"github.com/wailsapp/wails/v3/pkg/application"
	"github.com/wailsapp/wails/v3/pkg/events"

	"hesper/node/api"
)

const onMac = runtime.GOOS == "darwin"

//go:embed icons/app.png
var appIcon []byte

// Run is the whole program. If the app already runs for this state folder, it
// hands the route to that one and exits.
func Run(args []string) error {
	flags := flag.NewFlagSet("hesper-app", flag.ExitOnError)
	route := flags.String("open", "", "show `ROUTE`, such as inbox or agent?agent=a7f3k2")
	hotkey := flags.String("hotkey", "ctrl+super+j", "the `KEY` that opens the inbox from anywhere; empty for none")
	readyFD := flags.Uint("ready-fd", 0, "write a byte to descriptor `N` once the first window is open")
	if err := flags.Parse(args); err != nil {
		return err
	}
	if flags.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; a route follows --open", flags.Arg(0))
	}
	if *readyFD != 0 {
		syscall.CloseOnExec(int(*readyFD)) // or a child would keep it open after a crash
	}
	paths, err := api.FindPaths()
	if err != nil {
		return err
	}

	walls, started := newWalls(paths), make(chan struct{})
	id := fmt.Sprintf("app.hesper.Hesper.s%.6x", sha256.Sum256([]byte(paths.State)))
	app := application.New(application.Options{
		Name: "Hesper", Description: "Version " + api.Version, Icon: appIcon,
		Logger:            slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelWarn})),
		Linux:             application.LinuxOptions{ProgramName: "hesper", ApplicationID: id, DisableQuitOnLastWindowClosed: true},
		RawMessageHandler: walls.receive,
		SingleInstance: &application.SingleInstanceOptions{
			UniqueID: id, AdditionalData: map[string]string{"route": *route},
			OnSecondInstanceLaunch: func(second application.SecondInstanceData) {
				<-started
				walls.show(second.AdditionalData["route"])
			},
		},
	})
	walls.menu = newMenuBar(app, walls)
	tray := newTray(app, walls.show)
	if *hotkey != "" {
		if err := app.GlobalShortcut.Register(*hotkey, func() { walls.show("inbox") }); err != nil {
			return fmt.Errorf("--hotkey: %w", err)
		}
	}
	app.Event.OnApplicationEvent(events.Mac.ApplicationShouldHandleReopen, func(*application.ApplicationEvent) { walls.show("") })
	app.Event.OnApplicationEvent(events.Common.ApplicationStarted, func(*application.ApplicationEvent) {
		notifier := newNotifier(app.Context(), walls)
		walls.show(*route)
		close(started)
		if *readyFD != 0 {
			ready := os.NewFile(uintptr(*readyFD), "ready")
			_, _ = ready.WriteString("\n") // whoever waited may have left
			_ = ready.Close()
		}
		go follow(app.Context(), paths, func(s summary) {
			tray.update(s)
			notifier.update(s)
		})
	})
	return app.Run()
}

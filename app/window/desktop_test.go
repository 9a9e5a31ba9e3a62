package window_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/godbus/dbus/v5"

	"hesper/node/nodetest"
)

// desktop is an X server and a session bus on a lab's machine. The test itself
// plays the notification server and the tray.
type desktop struct {
	t   *testing.T
	m   *nodetest.Machine
	bus *dbus.Conn

	mu            sync.Mutex
	notifications map[uint32]notification
	serial        uint32
	trayOwner     string
}

type notification struct{ title, body, route string }

const busConfig = `<busconfig><type>session</type><listen>unix:path=%s</listen><policy context="default">
<allow send_destination="*"/><allow receive_sender="*"/><allow own="*"/></policy></busconfig>`

const notificationsName, notificationsPath = "org.freedesktop.Notifications", "/org/freedesktop/Notifications"

func newDesktop(t *testing.T, m *nodetest.Machine) *desktop {
	nodetest.Tool(t, "xdotool")
	nodetest.Program(t, "hesper-app")
	x := m.Start(nodetest.Tool(t, "Xvfb"), "-displayfd", "1", "-nolisten", "unix", "-noreset", "-screen", "0", "1280x800x24")
	m.Setenv("DISPLAY", ":"+strings.TrimSpace(x.ReadLine()))
	m.WriteFile("bus.conf", fmt.Sprintf(busConfig, m.Path("bus")))
	address := strings.TrimSpace(m.Start(nodetest.Tool(t, "dbus-daemon"), "--config-file", m.Path("bus.conf"), "--print-address").ReadLine())
	m.Setenv("DBUS_SESSION_BUS_ADDRESS", address)
	m.Setenv("NO_AT_BRIDGE", "1")
	m.Setenv("WEBKIT_DISABLE_COMPOSITING_MODE", "1")

	d := &desktop{t: t, m: m, notifications: map[uint32]notification{}}
	var err error
	d.bus, err = dbus.Connect(address)
	d.must(err)
	t.Cleanup(func() {
		if _ = d.bus.Close(); t.Failed() {
			log, _ := os.ReadFile(filepath.Join(m.StateDir, "hesper-app.log"))
			t.Logf("hesper-app.log:\n%s", log)
			d.picture("failure")
		}
	})
	d.serve(notificationsName, notificationsPath, map[string]any{
		"GetCapabilities": func() ([]string, *dbus.Error) { return []string{"actions"}, nil },
		"Notify":          d.notify,
		"CloseNotification": func(id uint32) *dbus.Error {
			d.mu.Lock()
			defer d.mu.Unlock()
			delete(d.notifications, id)
			return nil
		},
	})
	d.serve("org.kde.StatusNotifierWatcher", "/StatusNotifierWatcher", map[string]any{
		"RegisterStatusNotifierItem": func(from dbus.Sender, _ string) *dbus.Error {
			d.mu.Lock()
			defer d.mu.Unlock()
			d.trayOwner = string(from)
			return nil
		},
	})
	return d
}

func (d *desktop) must(err error) {
	d.t.Helper()
	if err != nil {
		d.t.Fatal(err)
	}
}

func (d *desktop) serve(name string, path dbus.ObjectPath, methods map[string]any) {
	d.must(d.bus.ExportMethodTable(methods, path, name))
	_, err := d.bus.RequestName(name, 0)
	d.must(err)
}

func (d *desktop) notify(_ string, _ uint32, _, title, body string, _ []string, hints map[string]dbus.Variant, _ int32) (uint32, *dbus.Error) {
	var data struct{ Route string }
	text, _ := hints["x-user-data"].Value().(string)
	if err := json.Unmarshal([]byte(text), &data); err != nil {
		return 0, dbus.MakeFailedError(err)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.serial++
	d.notifications[d.serial] = notification{title, body, data.Route}
	return d.serial, nil
}

// awaitNotifications waits until that many are showing, and returns the newest.
func (d *desktop) awaitNotifications(count int) (id uint32, newest notification) {
	d.t.Helper()
	nodetest.Await(d.t, fmt.Sprint(count, " notifications"), func() bool {
		d.mu.Lock()
		defer d.mu.Unlock()
		id, newest = d.serial, d.notifications[d.serial]
		return len(d.notifications) == count
	})
	return id, newest
}

// clickNotification clicks until a window opens. The app learns a notification's
// number only from the reply to Notify, and heeds only the first click after that.
func (d *desktop) clickNotification(id uint32) {
	nodetest.Await(d.t, "the notification to open a window", func() bool {
		d.must(d.bus.Emit(notificationsPath, notificationsName+".ActionInvoked", id, "default"))
		return d.search("Hesper$").Code == 0
	})
	d.mu.Lock()
	defer d.mu.Unlock()
	delete(d.notifications, id)
}

// awaitTray waits for an item that starts with label, and returns what clicks it.
func (d *desktop) awaitTray(label string) (click func()) {
	d.t.Helper()
	nodetest.Eventually(d.t, func() error {
		d.mu.Lock()
		menu := d.bus.Object(d.trayOwner, "/StatusNotifierMenu")
		d.mu.Unlock()
		var revision uint32
		var root struct {
			ID         int32
			Properties map[string]dbus.Variant
			Children   []dbus.Variant
		}
		if err := menu.Call("com.canonical.dbusmenu.GetLayout", 0, int32(0), int32(-1), []string{}).Store(&revision, &root); err != nil {
			return err
		}
		for _, child := range root.Children {
			item := child.Value().([]any)
			if text, _ := item[1].(map[string]dbus.Variant)["label"].Value().(string); strings.HasPrefix(text, label) {
				click = func() {
					menu.Go("com.canonical.dbusmenu.Event", 0, nil, item[0], "clicked", dbus.MakeVariant(""), uint32(0))
				}
				return nil
			}
		}
		return fmt.Errorf("no %q in the tray's menu: %v", label, root.Children)
	})
	return click
}

// awaitWindows waits until exactly these titles are on screen, and gives the keyboard to the first.
func (d *desktop) awaitWindows(titles ...string) {
	d.t.Helper()
	nodetest.Eventually(d.t, func() error {
		var got, ids []string
		found := d.search(".")
		if found.Stderr != "" { // a window went away during the search
			return fmt.Errorf("xdotool: %v", found)
		}
		for id := range strings.FieldsSeq(found.Stdout) {
			// A menu or tooltip is named after the program.
			if title := strings.TrimSpace(d.m.Exec(d.m.Command("xdotool", "getwindowname", id)).Stdout); title != "hesper" {
				got, ids = append(got, title), append(ids, id)
			}
		}
		if !slices.Equal(slices.Sorted(slices.Values(got)), slices.Sorted(slices.Values(titles))) {
			return fmt.Errorf("the windows are %q, want %q", got, titles)
		}
		if len(titles) > 0 {
			d.xdo("windowfocus", "--sync", ids[slices.Index(got, titles[0])])
		}
		return nil
	})
}

func (d *desktop) search(title string) nodetest.Result {
	return d.m.Exec(d.m.Command("xdotool", "search", "--onlyvisible", "--name", title))
}

func (d *desktop) xdo(args ...string) { d.m.Run("xdotool", args...) }

// picture saves the screen in $PICTURES, if that is set. It needs ImageMagick.
func (d *desktop) picture(name string) {
	if dir := os.Getenv("PICTURES"); dir != "" {
		d.m.Run("import", "-window", "root", filepath.Join(dir, name+".png"))
	}
}

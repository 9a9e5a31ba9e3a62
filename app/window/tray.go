//go:build purego

package window

import (
	_ "embed"
	"fmt"
	"strconv"
	"strings"

	"github.com/wailsapp/wails/v3/pkg/application"
	"github.com/wailsapp/wails/v3/pkg/services/dock"

	"hesper/node/api"
)

var (
	//go:embed icons/tray.png
	trayIcon []byte
	//go:embed icons/tray-waiting.png
	waitingIcon []byte
	//go:embed icons/tray-template.png
	templateIcon []byte
)

const trayEntries = 12

// tray is the tray item and the Dock's badge.
type tray struct {
	app  *application.App
	item *application.SystemTray
	menu *application.Menu
	dock *dock.DockService
	show func(route string)
}

func newTray(app *application.App, show func(route string)) *tray {
	t := &tray{app: app, item: app.SystemTray.New(), menu: app.NewMenu(), dock: dock.New(), show: show}
	if onMac {
		t.item.SetTemplateIcon(templateIcon)
	} else {
		t.item.SetIcon(trayIcon).SetLabel("Hesper")
	}
	t.fill(summary{known: true})
	return t
}

func (t *tray) update(s summary) {
	application.InvokeSync(func() { t.fill(s) })
	t.item.SetTooltip("Hesper: " + s.counts())
	switch waiting := len(s.queue); {
	case onMac && waiting > 0:
		t.item.SetLabel(strconv.Itoa(waiting))
		warn("set the badge", t.dock.SetBadge(strconv.Itoa(waiting)))
	case onMac:
		t.item.SetLabel("")
		warn("remove the badge", t.dock.RemoveBadge())
	case waiting > 0:
		t.item.SetIcon(waitingIcon)
	default:
		t.item.SetIcon(trayIcon)
	}
}

func (t *tray) fill(s summary) {
	t.menu.Clear()
	add := func(label, route string) {
		if !onMac {
			label = strings.ReplaceAll(label, "_", "__") // one alone marks an access key
		}
		t.menu.Add(label).OnClick(func(*application.Context) { t.show(route) })
	}
	t.menu.Add(s.counts()).SetEnabled(false)
	entries := s.entries()
	for _, e := range entries[:min(len(entries), trayEntries)] {
		add(api.Clip(strings.TrimSuffix(e.title+": "+e.detail, ": "), 90), e.route)
	}
	if more := len(entries) - trayEntries; more > 0 {
		add(fmt.Sprint(more, " more…"), "inbox")
	}
	t.menu.AddSeparator()
	add("Show the wall", "wall")
	add("Inbox", "inbox")
	t.menu.AddSeparator()
	t.menu.Add("Quit (agents keep running)").OnClick(func(*application.Context) { t.app.Quit() })
	t.item.SetMenu(t.menu)
}

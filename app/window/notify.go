//go:build purego

package window

import (
	"context"
	"strings"

	"github.com/wailsapp/wails/v3/pkg/application"
	"github.com/wailsapp/wails/v3/pkg/services/notifications"
)

// notifier posts a notification for each entry that arrives while the person is
// elsewhere, and takes it back when the entry goes.
type notifier struct {
	service *notifications.NotificationService // nil if the system has none for us
	walls   *walls
	before  summary
}

// newNotifier starts the service itself, since Wails would end the app over a
// failure, as on a Mac outside Hesper.app.
func newNotifier(ctx context.Context, walls *walls) *notifier {
	service := notifications.New()
	if err := service.ServiceStartup(ctx, application.ServiceOptions{}); err != nil {
		warn("start notifications", err)
		return &notifier{}
	}
	service.OnNotificationResponse(func(result notifications.NotificationResult) {
		if route, ok := result.Response.UserInfo["route"].(string); ok && result.Response.ActionIdentifier == notifications.DefaultActionIdentifier {
			go walls.show(route)
		}
	})
	go func() {
		_, err := service.RequestNotificationAuthorization() // waits for the person, the first time
		warn("ask to notify", err)
	}()
	return &notifier{service: service, walls: walls}
}

// markup is what Linux's notification servers would read as tags in a body.
var markup = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;")

func (n *notifier) update(now summary) {
	if n.service == nil || !now.known {
		return
	}
	before := n.before
	n.before = now
	for _, e := range before.missingFrom(now) {
		warn("withdraw a notification", n.service.RemoveDeliveredNotification(e.id))
	}
	if !before.known || n.walls.focused() {
		return
	}
	for _, e := range now.missingFrom(before) {
		if !onMac {
			e.detail = markup.Replace(e.detail)
		}
		warn("notify", n.service.SendNotification(notifications.NotificationOptions{
			ID: e.id, Title: e.title, Body: e.detail, Data: map[string]any{"route": e.route},
		}))
	}
}

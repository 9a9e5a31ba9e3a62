// Package window is hesper-app: native windows around the wall's page, with a
// menu bar, a tray item, a badge, a global hotkey and notifications.
//
// Files that import Wails carry the purego tag. With it Wails loads the system's
// libraries at run time, so nothing here needs GTK's headers or Apple's SDK.
package window

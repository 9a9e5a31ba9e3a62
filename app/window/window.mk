# hesper-app. The tags make Wails load the system's libraries at run time, so it
# builds without cgo. Linux has WebKitGTK for GTK 3 more widely than for GTK 4.
export WINDOW_TAGS := purego,gtk3,production
WINDOW_DIR := bin
LINTS += window-lint

.PHONY: window window-lint
build: window
window:
	CGO_ENABLED=0 go build -tags $(WINDOW_TAGS) -o '$(WINDOW_DIR)/' ./cmd/hesper-app

window-lint:
	CGO_ENABLED=0 $(GOLANGCI_LINT) run --build-tags $(WINDOW_TAGS) ./app/window/... ./cmd/hesper-app

# The wall's page: installed, bundled into app/wall/dist, linted and type-checked.
WALL_PAGE := app/wall/page
GENERATED += wall-page
LINTS += wall-lint

$(WALL_PAGE)/node_modules/.package-lock.json: $(WALL_PAGE)/package-lock.json
	cd $(WALL_PAGE) && npm ci --ignore-scripts --loglevel=error
	@touch $@

.PHONY: wall-page wall-lint wall-format
wall-page: $(WALL_PAGE)/node_modules/.package-lock.json
	go run ./app/wall/generate

wall-lint: wall-page
	cd $(WALL_PAGE) && node_modules/.bin/tsc && node_modules/.bin/biome ci --error-on-warnings

wall-format: wall-page
	cd $(WALL_PAGE) && node_modules/.bin/biome check --write

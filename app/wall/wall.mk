# The wall's page: installed, bundled into app/wall/dist, linted and type-checked.
# Its tools also check the only other TypeScript, OpenCode's plugin.
WALL_PAGE := app/wall/page
BIOME := '$(CURDIR)/$(WALL_PAGE)/node_modules/.bin/biome'
GENERATED += wall-page
LINTS += wall-lint

$(WALL_PAGE)/node_modules/.package-lock.json: $(WALL_PAGE)/package-lock.json
	cd $(WALL_PAGE) && npm ci --ignore-scripts --loglevel=error
	@touch $@

.PHONY: wall-page wall-lint wall-format
wall-page: $(WALL_PAGE)/node_modules/.package-lock.json
	go run ./app/wall/generate

wall-lint: wall-page
	cd $(WALL_PAGE) && node_modules/.bin/tsc && $(BIOME) ci --error-on-warnings
	cd node/driver/opencode && $(BIOME) ci --error-on-warnings plugin.ts

wall-format: wall-page
	cd $(WALL_PAGE) && $(BIOME) check --write
	cd node/driver/opencode && $(BIOME) check --write plugin.ts

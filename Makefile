# build, demo and test need only Go. e2e, compat and lint install their tools, on Debian.

# Go switches cgo off where it finds no C compiler, and the race detector needs cgo.
# The detector leaves out SQLite's translated C, which is many times slower under it. Leave out
# no package that uses generic code: the linker would share its copy, and false races follow.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race -gcflags='modernc.org/sqlite/lib=-race=false -d=checkptr=0')

# These tests are about volume, and slow under the race detector. make soak runs them without it.
SLOW = FailedAtAnyStep|TenThousandClosedHolds|MarkdownFitsAComment|OneSandboxTooMany|LongListsComeWhole|NextFindsEveryChange

.PHONY: build demo test e2e compat lint generate soak bench mutants dist

build:
	CGO_ENABLED=0 go build -trimpath -o bin/sandhold ./cmd/sandhold

demo: build
	@scripts/demo bin/sandhold

# Unless told otherwise, a program with the race detector sleeps for a second as it exits.
test:
	GORACE=atexit_sleep_ms=0 go test $(RACE) -timeout 30m -skip '$(SLOW)' ./...

# ENGINE="docker kubernetes" chooses among the drivers.
e2e:
	scripts/e2e

# Checks that what is released keeps working. ENGINE chooses here too.
compat:
	scripts/compat

lint:
	scripts/lint

generate:
	scripts/generate

# Each scenario syncs a database, so it runs in memory where there is a place for that.
# A scenario takes one turn at a time, so a second core would only spin.
CHECKS = 100000
FLEET_CHECKS = 10000
soak: export TMPDIR = $(firstword $(wildcard /dev/shm) /tmp)
soak:
	GOGC=800 go test ./reconcile -cpu 1 -run '^TestSimulation$$' -timeout 0 -rapid.checks=$(CHECKS)
	GOGC=800 go test ./reconcile -cpu 1 -run SimulationOf -timeout 0 -rapid.checks=$(FLEET_CHECKS)
	go test ./... -run '$(SLOW)' -timeout 0

bench:
	scripts/bench

mutants:
	scripts/mutants

# PLATFORMS=linux/amd64 chooses among the platforms, and VERSION=v1.2.3 names the release.
dist:
	scripts/dist

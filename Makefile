# build, demo and test need only Go. e2e, compat and lint install their tools, on Debian.

.PHONY: build demo test race e2e compat lint generate soak bench mutants dist image

build:
	CGO_ENABLED=0 go build -trimpath -o bin/sandhold ./cmd/sandhold

demo: build
	@scripts/demo bin/sandhold

test:
	go test -timeout 30m ./...

# The race detector needs a C compiler. It leaves out SQLite's translated C, which is many times
# slower under it, and the tests that are about volume. Leave out no package that uses generic
# code: the linker would share its copy, and false races follow.
# Unless told otherwise, a program with the detector sleeps for a second as it exits.
VOLUME = FailedAtAnyStep|TenThousandClosedHolds|MarkdownFitsAComment|OneSandboxTooMany|LongListsComeWhole|NextFindsEveryChange
race:
	CGO_ENABLED=1 GORACE=atexit_sleep_ms=0 go test -race -gcflags='modernc.org/sqlite/lib=-race=false -d=checkptr=0' -timeout 30m -skip '$(VOLUME)' ./...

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

bench:
	scripts/bench

mutants:
	scripts/mutants

# PLATFORMS=linux/amd64 chooses among the platforms, and VERSION=v1.2.3 names the release.
dist:
	scripts/dist

# PLATFORMS and VERSION are as for dist, and IMAGE=registry.example/sandhold:v1.2.3 names the image.
image:
	scripts/image

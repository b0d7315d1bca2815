# build, demo and test need only Go. e2e, compat and lint install their tools, on Debian.

# Go switches cgo off where it finds no C compiler, and the race detector needs cgo.
RACE = $(if $(filter 1,$(shell go env CGO_ENABLED)),-race)

.PHONY: build demo test e2e compat lint generate soak bench mutants dist

build:
	CGO_ENABLED=0 go build -trimpath -o bin/sandhold ./cmd/sandhold

demo: build
	@scripts/demo bin/sandhold

# The crash drills are slow under the race detector, so make soak runs them.
test:
	go test $(RACE) -timeout 30m -skip FailedAtAnyStep ./...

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
CHECKS = 100000
soak:
	TMPDIR=$(firstword $(wildcard /dev/shm) /tmp) GOGC=800 go test ./reconcile -run 'Simulation|FailedAtAnyStep' -timeout 0 -rapid.checks=$(CHECKS)

bench:
	scripts/bench

mutants:
	scripts/mutants

# PLATFORMS=linux/amd64 chooses among the platforms, and VERSION=v1.2.3 names the release.
dist:
	scripts/dist

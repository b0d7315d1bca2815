//go:build e2e

package packaging_test

import (
	"testing"

	"github.com/sandhold/sandhold/schema"
)

// TestGoInstall fetches the module as the go command does a private one, from a git
// repo that has this checkout's files. The other modules come from the module cache.
func TestGoInstall(t *testing.T) {
	s := newShell(t, schema.Process)
	s.tagOrigin(t, "v0.9.1")
	s.run(t, `git config --global "url.file://$PWD/origin.insteadOf" https://github.com/sandhold/sandhold`)
	s.run(t, `GOPROXY=file://$GOMODCACHE/cache/download GOMODCACHE=$PWD/modules GOPRIVATE=github.com/sandhold/sandhold GOSUMDB=off \
		GOBIN=$PWD CGO_ENABLED=0 go install -trimpath -modcacherw github.com/sandhold/sandhold/cmd/sandhold@v0.9.1`)
	s.want(t, "v0.9.1", "./sandhold version -o json | jq --raw-output .result.version")
	s.run(t, `sh modules/github.com/sandhold/sandhold@v0.9.1/scripts/demo ./sandhold`)
}

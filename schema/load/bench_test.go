package load

import (
	"fmt"
	"strings"
	"testing"
)

// BenchmarkFiles shows that loading is linear: ns/sandbox stays level as the fleet grows.
func BenchmarkFiles(b *testing.B) {
	const (
		yamlEntry = "  agent-%d:\n    target: docker\n    mode: Running\n    gracePeriod: 20s\n    labels: {team: ml}\n"
		jsonEntry = `"agent-%d": {"target": "docker", "mode": "Running", "gracePeriod": "20s", "labels": {"team": "ml"}},` + "\n"
	)
	asJSON := func(n int) string {
		return `{"sandboxes": {` + strings.TrimSuffix(repeat(n, jsonEntry), ",\n") + "}}\n"
	}
	large := []int{1_000, 10_000, 100_000}
	for _, layout := range []struct {
		name  string
		sizes []int
		write func(b *testing.B, dir string, n int)
	}{
		{"yaml", large, func(b *testing.B, dir string, n int) {
			write(b, dir, "sandboxes.yaml", "sandboxes:\n"+repeat(n, yamlEntry))
		}},
		{"json", large, func(b *testing.B, dir string, n int) { write(b, dir, "sandboxes.json", asJSON(n)) }},
		{"cue-packages-of-1000", large, func(b *testing.B, dir string, n int) {
			for i := range n / 1_000 {
				text := strings.ReplaceAll(asJSON(1_000), "agent-", fmt.Sprint("agent-", i, "-"))
				write(b, dir, fmt.Sprint("sandboxes/team", i, "/fleet.cue"), "package fleet\n"+text)
			}
		}},
		// CUE's evaluator is quadratic in the size of one struct.
		{"cue-one-package", large[:2], func(b *testing.B, dir string, n int) { write(b, dir, "sandboxes.cue", asJSON(n)) }},
	} {
		for _, n := range layout.sizes {
			b.Run(fmt.Sprint(layout.name, "/", n), func(b *testing.B) {
				dir := b.TempDir()
				layout.write(b, dir, n)
				b.ReportAllocs()
				for b.Loop() {
					desired := Files(b.Context(), Options{Dir: dir})
					if desired.Err != nil || len(desired.Sandboxes) != n {
						b.Fatalf("loaded %d sandboxes: %v", len(desired.Sandboxes), desired.Err)
					}
				}
				b.ReportMetric(float64(b.Elapsed().Nanoseconds())/float64(b.N*n), "ns/sandbox")
			})
		}
	}
}

package monitor

import (
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/sandhold/sandhold/internal/testing/rig"
	"github.com/sandhold/sandhold/reconcile"
)

// A counter must be there before its first count, or increase() misses that.
func TestANewWatcherHasEverySeriesOfTheShippedRules(t *testing.T) {
	m := New(slog.New(slog.DiscardHandler))
	m.Surveyed(files, &reconcile.Report{})
	m.Surveyed("docker", &reconcile.Report{})
	page := httptest.NewRecorder()
	m.Handler().ServeHTTP(page, httptest.NewRequest(http.MethodGet, "/metrics", nil))
	rules, err := os.ReadFile("../../../deploy/prometheus/rules.yaml")
	rig.Must(t, err)

	used := regexp.MustCompile(`(sandhold_\w+)(?:\{outcome=~?"(.*?)"\})?`).FindAllStringSubmatch(string(rules), -1)
	if len(used) == 0 {
		t.Fatal("the rules use no metric")
	}
	for _, selector := range used {
		for outcome := range strings.SplitSeq(selector[2], "|") {
			series := selector[1] + `[{ ]`
			if outcome != "" {
				series += `outcome="` + outcome + `"`
			}
			if !regexp.MustCompile("(?m)^" + series).Match(page.Body.Bytes()) {
				t.Errorf("no series matches %s", series)
			}
		}
	}
}

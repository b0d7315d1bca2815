package render

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sandhold/sandhold/reconcile"
)

func TestTheEvidenceOfAFleetTakesFewLines(t *testing.T) {
	var fleet []reconcile.Evidence
	for i := range 500 {
		fleet = append(fleet, reconcile.Evidence{
			Name: fmt.Sprint("box-", i), Folder: fmt.Sprint("/evidence/", i), Saved: []string{"the pod"}, Missed: []string{"the log: no\x1b"}, Lost: "memory",
		})
	}
	var out strings.Builder
	Printer{Out: &out}.Paragraph(evidenceLines(fleet)...)
	want := `
Evidence of 500 sandboxes: saved the pod.
  Folder: /evidence
  Missed: of box-0, the log: no\x1b.
  Missed: of box-1, the log: no\x1b.
  Missed: of box-2, the log: no\x1b.
  Missed: 497 more, which -o json and each bundle's manifest list.
  Not kept: memory.
`
	if diff := cmp.Diff(want, out.String()); diff != "" {
		t.Error(diff)
	}
}

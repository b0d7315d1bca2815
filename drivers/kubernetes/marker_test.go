package kubernetes

import (
	"reflect"
	"regexp"
	"testing"
	"time"

	"github.com/sandhold/sandhold/schema"
)

// The guard would take a record that it cannot match for a hold that nothing releases.
func TestTheGuardMatchesEveryFieldOfARecord(t *testing.T) {
	const awkward = `"},{\ <ü>`
	now := time.Date(2027, 1, 2, 9, 14, 0, 5, time.UTC)
	hold := schema.Hold{
		ID: "A_b.c-1", State: schema.Released, Reason: awkward, Actor: awkward,
		CreatedAt: now, ReleasedBy: awkward, ReleasedAt: now, Freeze: true,
		PhaseBefore: schema.Running, ReleaseReason: awkward, ClosedBy: awkward, ClosedAt: now,
	}
	for field, value := range reflect.ValueOf(hold).Fields() {
		if value.IsZero() {
			t.Errorf("set %s in this test, and store it beside the marker", field.Name)
		}
	}
	e := newEdit()
	if _, err := e.addRecords(nil, []schema.Record{{Name: "agents/claim:a.b-1", NativeID: "uid", Hold: hold}}); err != nil {
		t.Fatal(err)
	}
	text := e.annotations[markerAnnotation].(string)
	if text != `{"format":1,"holds":[`+regexp.MustCompile(recordPattern).FindString(text)+`]}` {
		t.Errorf("the guard cannot read %s", text)
	}
}

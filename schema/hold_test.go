package schema_test

import (
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/sandhold/sandhold/schema"
)

func TestMergingCopiesOfAHold(t *testing.T) {
	copies := rapid.Custom(func(t *rapid.T) schema.Hold {
		return schema.Hold{
			ID:     "h",
			State:  rapid.SampledFrom([]schema.HoldState{schema.Active, schema.Released, schema.Closed}).Draw(t, "state"),
			Reason: rapid.SampledFrom([]string{"", "leak", "audit"}).Draw(t, "reason"),
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		a, b := copies.Draw(t, "a"), copies.Draw(t, "b")
		merged := a.Merge(b)
		switch {
		case merged.State != max(a.State, b.State):
			t.Errorf("the furthest state lost: %+v", merged)
		case merged.Reason == "" && a.Reason+b.Reason != "":
			t.Error("the reason was lost")
		case a.State == b.State && b.Reason != "" && merged.Reason != b.Reason:
			t.Errorf("the second copy lost a tie: %+v", merged)
		case merged.Merge(b) != merged:
			t.Errorf("merging again changes %+v to %+v", merged, merged.Merge(b))
		}
	})
}

func TestTheLimitsOfAHold(t *testing.T) {
	x := func(n int) string { return strings.Repeat("x", n) }
	if err := (schema.Hold{ID: x(60) + "._-", Reason: x(512), Actor: x(128), ReleasedBy: x(128)}).Validate(); err != nil {
		t.Errorf("a hold at its limits is refused: %v", err)
	}
	for _, hold := range []schema.Hold{
		{}, {ID: x(64)}, {ID: "a b"}, {ID: "h\n"},
		{ID: "h", Reason: x(513)}, {ID: "h", Reason: "a\nb"}, {ID: "h", Reason: "\xff"},
		{ID: "h", Actor: x(129)}, {ID: "h", ReleasedBy: x(129)},
	} {
		if hold.Validate() == nil {
			t.Errorf("%+v is accepted", hold)
		}
	}
}

package wire

import (
	"fmt"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"pgregory.net/rapid"

	pb "github.com/sandhold/sandhold/api/sandhold/v1"
	"github.com/sandhold/sandhold/reconcile"
	"github.com/sandhold/sandhold/schema"
)

// anyOf draws values with every field filled at random, so that one added later is covered.
func anyOf[T any](words *rapid.Generator[string]) *rapid.Generator[T] {
	types := map[reflect.Type]*rapid.Generator[any]{}
	use(types, words)
	use(types, rapid.IntRange(0, 1<<20))
	use(types, rapid.Map(rapid.Int64Min(1), func(n int64) time.Time { return time.Unix(0, n).UTC() }))
	use(types, rapid.Map(words, func(name string) schema.Address { return schema.Address{Target: "lab", Name: name} }))
	use(types, rapid.Just(reconcile.CodeHeld))
	use(types, rapid.SampledFrom(modes))
	use(types, rapid.SampledFrom(phases))
	use(types, rapid.SampledFrom(holdStates))
	use(types, rapid.SampledFrom(actions))
	use(types, rapid.SampledFrom(outcomes))
	use(types, rapid.SampledFrom(enforcements))
	use(types, rapid.SampledFrom(severities))
	return rapid.MakeCustom[T](rapid.MakeConfig{Types: types})
}

func use[T any](types map[reflect.Type]*rapid.Generator[any], g *rapid.Generator[T]) {
	types[reflect.TypeFor[T]()] = g.AsAny()
}

func TestNothingIsLostOnTheWire(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.StringN(0, 4, -1)
		report, event := anyOf[reconcile.Report](words).Draw(t, "report"), anyOf[schema.Event](words).Draw(t, "event")
		if diff := cmp.Diff(&report, DecodeReport(EncodeReport(&report)), cmpopts.EquateEmpty()) + cmp.Diff(event, DecodeEvent(EncodeEvent(event))); diff != "" {
			t.Fatal(diff)
		}
	})
}

func TestInvalidTextCanBeSent(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		words := rapid.Just("\xff")
		report, event := anyOf[reconcile.Report](words).Draw(t, "report"), anyOf[schema.Event](words).Draw(t, "event")
		for _, message := range []proto.Message{EncodeReport(&report), EncodeEvent(event)} {
			if _, err := proto.Marshal(message); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestEveryValueHasItsOwnNameOnTheWire(t *testing.T) {
	sameNames(t, modes)
	sameNames(t, phases)
	sameNames(t, holdStates)
	sameNames(t, actions)
	sameNames(t, outcomes)
	sameNames(t, enforcements)
	sameNames(t, severities)
	if err := new(schema.Phase).UnmarshalText([]byte(schema.Phase(len(phases)).String())); err == nil {
		t.Error("there is a phase that the wire lacks")
	}
}

func sameNames[Ours comparable, Wire interface {
	~int32
	protoreflect.Enum
}](t *testing.T, e enum[Ours, Wire]) {
	values := Wire(0).Descriptor().Values()
	if values.Len() != len(e)+1 {
		t.Errorf("%v lacks a value of %s", e, Wire(0).Descriptor().Name())
	}
	for _, value := range e {
		if name := string(values.ByNumber(e.encode(value).Number()).Name()); !strings.HasSuffix(name, "_"+strings.ToUpper(fmt.Sprint(value))) {
			t.Errorf("%v is sent as %s", value, name)
		}
	}
}

func TestValuesOfALaterVersionAreReadWithCare(t *testing.T) {
	report := DecodeReport(&pb.Report{Sandboxes: []*pb.Sandbox{{Phase: 99, Holds: []*pb.Hold{{State: 99}}}}, Problems: []*pb.Problem{{Severity: 99}}})
	if s := report.Sandboxes[0]; s.Phase != schema.Unknown || s.Holds[0].State != schema.Active || report.Problems[0].Severity != reconcile.Failure {
		t.Errorf("got %+v", report)
	}
}

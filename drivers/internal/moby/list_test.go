package moby

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"
)

func TestAListThatIsNotWholeIsAnError(t *testing.T) {
	for answer, want := range map[string][]int{"[1, 2]": {1, 2}, "[]": {}, "null": {}, "[1, 2": nil, "[1,": nil, "": nil, "{}": nil} {
		got, err := decodeEach[int](json.NewDecoder(strings.NewReader(answer)))
		if !slices.Equal(got, want) || (err != nil) != (want == nil) {
			t.Errorf("%q gave %v, %v", answer, got, err)
		}
	}
}

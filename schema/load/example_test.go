package load_test

import (
	"context"
	"fmt"
	"strings"

	"github.com/sandhold/sandhold/schema/load"
)

func ExampleFiles() {
	desired := load.Files(context.Background(), load.Options{
		Paths: []string{"-"},
		Stdin: strings.NewReader(`sandboxes:
  research:
    target: docker
    name: research-agent-1
    mdoe: Running
`),
	})
	fmt.Println(desired.Err)
	fmt.Println(desired.Sandboxes[0].Address)
	// Output:
	// <stdin>:5: unknown field "mdoe": did you mean "mode"?
	// docker/research-agent-1
}

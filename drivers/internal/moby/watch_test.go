package moby

import (
	"context"
	"fmt"
	"net/http"
	"path"
	"testing"

	"github.com/sandhold/sandhold/drivers"
)

func TestAnEventThatComesBeforeTheListIsAnnouncedAgainAfterIt(t *testing.T) {
	for _, action := range []string{"die", "pause", "unpause"} {
		unlocked := make(chan struct{})
		d := serve(t, func(w http.ResponseWriter, r *http.Request) {
			switch path.Base(r.URL.Path) {
			case "events":
				const event = `{"Type": "container", "Action": %q, "Actor": {"ID": %[2]q, "Attributes": {"name": %[2]q}}}`
				fmt.Fprintf(w, event, action, "early")
				fmt.Fprintf(w, event, "start", "next")
				_ = http.NewResponseController(w).Flush()
				<-r.Context().Done()
			case "json":
				<-unlocked
			default:
				fmt.Fprint(w, "{}")
			}
		})
		ctx, stop := context.WithCancel(t.Context())
		heard := make(chan string, 4)
		go d.Watch(ctx, nil, func(ref drivers.Ref) { heard <- ref.Name }) //nolint:errcheck // It ends with ctx.
		before := fmt.Sprint([]string{<-heard, <-heard, <-heard})
		close(unlocked)
		if again := <-heard; before != "[ early next]" || again != "early" {
			t.Errorf("%s: it announced %s, and then %q", action, before, again)
		}
		stop()
	}
}

package main

import (
	"fmt"
	"net/http"
	"net/http/httputil"
	"strconv"

	"github.com/rogpeppe/go-internal/testscript"
	"golang.org/x/sync/errgroup"
)

// wakeCmd asks as a proxy would for several visitors at once.
func wakeCmd(ts *testscript.TestScript, negated bool, args []string) {
	if negated || len(args) < 3 || len(args) > 4 {
		ts.Fatalf("usage: wake STATUS ADDRESS PATH [COUNT]")
	}
	count, err := strconv.Atoi(append(args, "1")[3])
	ts.Check(err)
	request, err := http.NewRequest(http.MethodGet, "http://"+args[1]+"/wake/"+args[2], nil)
	ts.Check(err)
	request.Header.Set("Authorization", "Bearer "+ts.Getenv("SANDHOLD_TOKEN"))
	transport := &http.Transport{DisableKeepAlives: true}

	replies := make([][]byte, count)
	var visitors errgroup.Group
	for i := range replies {
		visitors.Go(func() error {
			response, err := transport.RoundTrip(request)
			if err != nil {
				return err
			}
			defer response.Body.Close()
			if replies[i], err = httputil.DumpResponse(response, true); strconv.Itoa(response.StatusCode) != args[0] {
				return fmt.Errorf("want status %s, got:\n%s", args[0], replies[i])
			}
			return err
		})
	}
	ts.Check(visitors.Wait())
	_, err = ts.Stdout().Write(replies[count-1])
	ts.Check(err)
}

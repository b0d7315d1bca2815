package docker

import (
	"net/url"
	"testing"
)

func call(t *testing.T, method, uri string) apiCall {
	t.Helper()
	c, err := parseCall(authzRequest{Method: method, URI: uri})
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func TestNoReadButTheProbeConcernsTheGuard(t *testing.T) {
	for _, uri := range []string{"/_ping", "/v1.41/volumes", "/containers/box/json", "/containers/box/start", "/containers/box/export"} {
		if (guard{protectStorage: true}).concerns(call(t, "GET", uri)) {
			t.Errorf("GET %s would wait for the guard", uri)
		}
	}
}

func TestAPruneIsJudgedByItsVersionAndFilters(t *testing.T) {
	for _, c := range []struct {
		prefix, filters string
		prunes          bool
	}{
		{"", "", true},
		{"/v1.41", "", true},
		{"/v1.42", "", false},
		{"/v1.51", `{"all":{"true":true}}`, true},
		{"/v1.41", `{"label":{"team":true}}`, false},
		{"/v1.41", `{"label":["marker"]}`, true},
		{"/v1.41", `{"label!":{"marker":true}}`, false},
		{"/v1.41", `{"label!":{"team":true}}`, true},
		{"/v1.42", `{`, true},
	} {
		prune := call(t, "POST", c.prefix+"/volumes/prune?filters="+url.QueryEscape(c.filters))
		if got := prune.prunes(map[string]string{"marker": "x"}); got != c.prunes {
			t.Errorf("%+v gives %t", c, got)
		}
	}
}

func TestAnUpdateThatCannotBeReadArmsThePolicy(t *testing.T) {
	for body, want := range map[string]bool{
		`{"Memory":1}`: false, `{"RestartPolicy":{"Name":"no"}}`: false,
		`{"restartpolicy":{"name":"always"}}`: true, ``: true, `{} {`: true,
	} {
		if got := (apiCall{authzRequest: authzRequest{Body: []byte(body)}}).armsPolicy(); got != want {
			t.Errorf("%q gives %t", body, got)
		}
	}
}

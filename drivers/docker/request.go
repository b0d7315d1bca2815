package docker

import (
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/docker/docker/api/types/container"
	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/api/types/versions"
)

// authzRequest is how the daemon describes an API call to a plugin.
type authzRequest struct {
	Method  string            `json:"RequestMethod"`
	URI     string            `json:"RequestUri"`
	Headers map[string]string `json:"RequestHeaders,omitempty"`
	Body    []byte            `json:"RequestBody,omitempty"`
}

// verb is a kind of API call that the guard may refuse.
type verb string

const (
	verbOther           verb = ""
	verbProbe           verb = "probe"
	verbCreate          verb = "create"
	verbStart           verb = "start"
	verbRestart         verb = "restart"
	verbUnpause         verb = "unpause"
	verbStop            verb = "stop"
	verbKill            verb = "kill"
	verbRename          verb = "rename"
	verbUpdate          verb = "update"
	verbRemove          verb = "remove"
	verbPruneContainers verb = "prune containers"
	verbRemoveVolume    verb = "remove volume"
	verbPruneVolumes    verb = "prune volumes"
)

// probeName cannot be a real container's name, because names cannot contain a colon.
const probeName = "sandhold:probe"

// These patterns match what the daemon's router does. It matches the decoded path, takes any digits
// and dots as a version, and allows slashes in a name.
var (
	versioned     = regexp.MustCompile(`(?s)^(?:/v([0-9.]+))?(/.*)$`)
	containerVerb = regexp.MustCompile(`^/containers/(.*)/(start|restart|unpause|stop|kill|rename|update)$`)
)

// apiCall is a parsed request.
type apiCall struct {
	authzRequest
	verb verb
	// subject is the container or volume as the client spelled it.
	subject string
	// version is empty when the client left it to the daemon.
	version string
	// params is nil if the parameters may be in a form body. The daemon reads such a body, but does not
	// show it to plugins.
	params url.Values
}

func parseCall(r authzRequest) (apiCall, error) {
	u, err := url.ParseRequestURI(r.URI)
	if err != nil {
		return apiCall{}, err
	}
	call := apiCall{authzRequest: r}
	parts := versioned.FindStringSubmatch(u.Path)
	if parts == nil {
		return call, nil
	}
	call.version = parts[1]
	call.verb, call.subject = route(r.Method, parts[2])
	if !strings.Contains(strings.ToLower(r.Headers["Content-Type"]), "form") {
		call.params = u.Query()
	}
	return call, nil
}

func route(method, path string) (verb, string) {
	switch method {
	case http.MethodGet:
		if path == "/containers/"+probeName+"/json" {
			return verbProbe, ""
		}
	case http.MethodPost:
		switch parts := containerVerb.FindStringSubmatch(path); {
		case parts != nil:
			return verb(parts[2]), parts[1]
		case path == "/containers/create":
			return verbCreate, ""
		case path == "/containers/prune":
			return verbPruneContainers, ""
		case path == "/volumes/prune":
			return verbPruneVolumes, ""
		}
	case http.MethodDelete:
		if name, ok := strings.CutPrefix(path, "/containers/"); ok {
			return verbRemove, name
		}
		if name, ok := strings.CutPrefix(path, "/volumes/"); ok {
			return verbRemoveVolume, name
		}
	}
	return verbOther, ""
}

// newName is the name that a create or a rename gives.
func (c apiCall) newName() string { return strings.TrimPrefix(c.params.Get("name"), "/") }

// If the methods below cannot read a part of the call, they give the answer that leads to a refusal.

// armsPolicy reports whether an update switches a restart policy on.
func (c apiCall) armsPolicy() bool {
	var update container.UpdateConfig
	return json.Unmarshal(c.Body, &update) != nil || !update.RestartPolicy.IsNone()
}

// killsOutright reports whether the call sends SIGKILL, which no code gets to handle.
func (c apiCall) killsOutright() bool {
	signal := strings.TrimPrefix(strings.ToUpper(c.params.Get("signal")), "SIG")
	return c.verb == verbKill && c.params != nil && (signal == "" || signal == "KILL" || signal == "9")
}

// prunes reports whether a prune covers an unused, named object with these labels.
func (c apiCall) prunes(labels map[string]string) bool {
	by, err := filters.FromJSON(c.params.Get("filters"))
	if err != nil || c.params == nil {
		return true
	}
	// From this version on, a prune spares named volumes unless it is asked not to.
	if c.verb == verbPruneVolumes && c.version != "" && !versions.LessThan(c.version, "1.42") && !by.Contains("all") {
		return false
	}
	return by.MatchKVList("label", labels) && (!by.Contains("label!") || !by.MatchKVList("label!", labels))
}

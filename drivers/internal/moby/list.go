package moby

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"

	"github.com/docker/docker/api/types/filters"
	"github.com/docker/docker/client"
)

// Summary is the part of an engine's list entry that sandhold reads.
type Summary struct {
	ID, Image, ImageID, State, Status string
	Names                             []string
	Labels                            map[string]string
	Created                           int64
}

// List returns the containers that pass the filters, in any state. Docker's client would
// keep the whole answer in memory, and decode the networks and mounts that are most of it.
func (d *Driver) List(ctx context.Context, by ...filters.KeyValuePair) ([]Summary, error) {
	filter, err := filters.ToJSON(filters.NewArgs(by...))
	if err != nil {
		return nil, err
	}
	query := url.Values{"all": {"1"}}
	if filter != "" {
		query.Set("filters", filter)
	}
	return Call(ctx, d, func(c *client.Client) (all []Summary, err error) {
		path := "/v" + c.ClientVersion() + "/containers/json?" + query.Encode()
		_, err = d.raw(ctx, http.MethodGet, path, nil, func(answer *json.Decoder) (err error) {
			all, err = decodeEach[Summary](answer)
			return err
		})
		return all, err
	})
}

// decodeEach reads a JSON array one item at a time. An array that is cut short is an error.
func decodeEach[T any](from *json.Decoder) (items []T, err error) {
	opening, err := from.Token()
	if err != nil || opening == nil { // An empty list may be spelled null.
		return nil, err
	} else if opening != json.Delim('[') {
		return nil, fmt.Errorf("the answer begins with %v, and is not a list", opening)
	}
	for from.More() {
		var item T
		if err := from.Decode(&item); err != nil {
			return nil, err
		}
		items = append(items, item)
	}
	if _, err := from.Token(); err != nil {
		return nil, fmt.Errorf("the list is cut short: %w", err)
	}
	return items, nil
}

package moby

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"strings"

	"github.com/containerd/errdefs/pkg/errhttp"
	"github.com/docker/docker/api/types"
)

// maxErrorBytes is as much of an error as Docker's client reads.
const maxErrorBytes = 1 << 20

// Raw makes a request that Docker's client has no method for. The body and the result are JSON, or
// nil.
func (d *Driver) Raw(ctx context.Context, method, path string, body, result any) (http.Header, error) {
	header, err := d.raw(ctx, method, path, body, func(answer *json.Decoder) error {
		if result == nil {
			return nil
		}
		return answer.Decode(result)
	})
	return header, d.explain(err)
}

func (d *Driver) raw(ctx context.Context, method, path string, body any, read func(*json.Decoder) error) (http.Header, error) {
	var payload bytes.Buffer
	if body != nil {
		if err := json.NewEncoder(&payload).Encode(body); err != nil {
			return nil, err
		}
	}
	request, err := http.NewRequestWithContext(ctx, method, d.endpoint.httpURL()+path, &payload)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("User-Agent", UserAgent)
	response, err := d.http.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()

	if response.StatusCode >= http.StatusBadRequest {
		var failure types.ErrorResponse
		_ = json.NewDecoder(io.LimitReader(response.Body, maxErrorBytes)).Decode(&failure) // Without a message, the status is used.
		message := cmp.Or(strings.TrimSpace(failure.Message), response.Status)
		return nil, fmt.Errorf("%s (%w)", message, errhttp.ToNative(response.StatusCode))
	}
	return response.Header, read(json.NewDecoder(response.Body))
}

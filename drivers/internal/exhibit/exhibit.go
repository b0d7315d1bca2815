// Package exhibit makes the exhibits that several drivers have in common, and takes the
// values of environment variables out of them.
package exhibit

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/sandhold/sandhold/drivers"
)

// The exhibits that every bundle has. If one is unavailable, the bundle says why. A driver adds the Open
// function.
var (
	Description = drivers.Exhibit{File: "description.json", About: "the engine's description"}
	Images      = drivers.Exhibit{File: "images.json", About: "the image digests"}
	Log         = drivers.Exhibit{File: "log.txt", About: "the log", Log: true}
	Changes     = drivers.Exhibit{File: "changes.txt", About: "the changed paths"}
)

// Bytes returns e with what read returns as its content.
func Bytes(e drivers.Exhibit, read func(context.Context) ([]byte, error)) drivers.Exhibit {
	e.Open = func(ctx context.Context) (io.ReadCloser, error) {
		content, err := read(ctx)
		if err != nil {
			return nil, err
		}
		return io.NopCloser(bytes.NewReader(content)), nil
	}
	return e
}

// JSON returns e with the document that read returns as its content. It removes the values of environment
// variables.
func JSON[T any](e drivers.Exhibit, read func(context.Context) (T, error)) drivers.Exhibit {
	return Bytes(e, func(ctx context.Context) ([]byte, error) {
		value, err := read(ctx)
		if err != nil {
			return nil, err
		}
		encoded, err := json.Marshal(value)
		if err != nil {
			return nil, err
		}
		return redactJSON(encoded)
	})
}

// Unavailable returns e for an engine that cannot give it.
func Unavailable(e drivers.Exhibit, why string) drivers.Exhibit {
	e.Open = func(context.Context) (io.ReadCloser, error) { return nil, errors.New(why) }
	return e
}

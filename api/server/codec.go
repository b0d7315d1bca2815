package server

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandhold/sandhold/internal/base/text"
)

// jsonCodec differs from connect's own JSON codec in three ways. It writes "stopConfirmed": false instead of
// leaving the field out. It refuses an unknown field, so that a request with a misspelt dryRun holds nothing.
// And it escapes text as the command line does, so that a reply is safe to show on a terminal.
type jsonCodec string

func (c jsonCodec) Name() string { return string(c) }

func (jsonCodec) Marshal(message any) ([]byte, error) {
	encoded, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(message.(proto.Message))
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // protojson varies its spaces from build to build.
	err = json.Compact(&compact, encoded)
	return text.JSON(compact.Bytes()), err
}

func (jsonCodec) Unmarshal(data []byte, message any) error {
	return protojson.Unmarshal(data, message.(proto.Message))
}

package server

import (
	"bytes"
	"encoding/json"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/sandhold/sandhold/internal/base/text"
)

// jsonCodec differs from connect's own in three ways. It writes "stopConfirmed": false in
// place of leaving it out. It refuses an unknown field, so that a misspelt dryRun holds
// nothing. And its text is as inert on a terminal as the command line's.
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

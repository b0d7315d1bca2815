package tokens

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"time"
)

const formatVersion = 1

// entry is a token, with the hash of its secret.
type entry struct {
	Token
	sha256 string
}

func hash(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

type document struct {
	FormatVersion int      `json:"formatVersion"`
	Tokens        []record `json:"tokens"`
}

// record is an entry as it is stored. The first release of sandhold refuses the whole file if it finds an
// unknown field or scope. So a token that needs either is packed, as JSON, into the field SHA256. That matches
// no secret's hash. The first release therefore rejects only this token, and leaves its record unchanged when
// it edits the file.
type record struct {
	Name      string    `json:"name"`
	Scopes    []Scope   `json:"scopes"`
	CreatedAt time.Time `json:"createdAt"`
	SHA256    string    `json:"sha256"`
}

// packed is what a record has in place of a hash, if its own fields cannot describe the token.
type packed struct {
	Scopes []Scope `json:"scopes"`
	Limits
	SHA256 string `json:"sha256"`
}

// later reports whether the scope was added after the first release.
func later(s Scope) bool { return s == Lease || s == Evidence }

func (e entry) record() (record, error) {
	r := record{e.Name, e.Scopes, e.CreatedAt, e.sha256}
	if !slices.ContainsFunc(e.Scopes, later) && reflect.ValueOf(e.Limits).IsZero() {
		return r, nil
	}
	// The first release requires at least one scope that it knows. That scope grants nothing, because no
	// secret matches this record.
	if r.Scopes = slices.DeleteFunc(slices.Clone(e.Scopes), later); len(r.Scopes) == 0 {
		r.Scopes = []Scope{Read}
	}
	data, err := json.Marshal(packed{e.Scopes, e.Limits, e.sha256})
	r.SHA256 = string(data)
	return r, err
}

func (r record) entry() (entry, error) {
	p := packed{Scopes: r.Scopes, SHA256: r.SHA256}
	if strings.HasPrefix(r.SHA256, "{") {
		p = packed{}
		if err := decode([]byte(r.SHA256), &p); err != nil {
			return entry{}, fmt.Errorf("token %.80q: %w", r.Name, err)
		}
	}
	token := Token{r.Name, p.Scopes, r.CreatedAt, p.Limits}
	return entry{token, p.SHA256}, token.validate()
}

func parse(data []byte) (_ []entry, err error) {
	var doc document
	if err := decode(data, &doc); err != nil {
		return nil, err
	}
	if doc.FormatVersion != formatVersion {
		return nil, fmt.Errorf("its formatVersion is %d, and this sandhold reads %d", doc.FormatVersion, formatVersion)
	}
	entries := make([]entry, len(doc.Tokens))
	for i, r := range doc.Tokens {
		if entries[i], err = r.entry(); err != nil {
			return nil, err
		}
	}
	return entries, nil
}

func decode(data []byte, into any) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.DisallowUnknownFields() // An unknown field might be a restriction, which must not be ignored.
	return decoder.Decode(into)
}

func format(entries []entry) (_ []byte, err error) {
	doc := document{formatVersion, make([]record, len(entries))}
	for i, e := range entries {
		if doc.Tokens[i], err = e.record(); err != nil {
			return nil, err
		}
	}
	data, err := json.MarshalIndent(doc, "", "  ")
	return append(data, '\n'), err
}

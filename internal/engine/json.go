package engine

import (
	"bytes"
	stdjson "encoding/json"

	"github.com/segmentio/encoding/json"
)

// JSON is most of the gateway's own time, and this package needs half of encoding/json's.

func marshal(v any) ([]byte, error) {
	if done, ok := v.(encoded); ok {
		return done, nil
	}
	return json.Marshal(v)
}

// encoded is a body that is JSON already.
type encoded []byte

func quote(s string) []byte { return json.AppendEscape(make([]byte, 0, len(s)+len(s)/8+2), s, 0) }

// safeDepth is the nesting that encoding/json allows.
const safeDepth = 10_000

// unmarshal leaves data that could be nested very deeply to encoding/json,
// which refuses it where the faster package would overflow its stack.
func unmarshal(data []byte, into any) error {
	if bytes.Count(data, []byte("["))+bytes.Count(data, []byte("{")) > safeDepth {
		return stdjson.Unmarshal(data, into)
	}
	return json.Unmarshal(data, into)
}

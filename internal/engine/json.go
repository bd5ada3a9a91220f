package engine

import (
	"bytes"
	stdjson "encoding/json"

	"github.com/segmentio/encoding/json"
)

// JSON is most of the gateway's own time, and this package needs half of encoding/json's.

// bulky is a body that writes its largest field itself, after some others.
type bulky interface {
	// appendBulk appends a comma, the field's name and its value, or nothing.
	appendBulk(b []byte) []byte
}

func appendJSON(b []byte, body any) ([]byte, error) {
	b, err := json.Append(b, body, json.SortMapKeys)
	if bulk, ok := body.(bulky); ok && err == nil {
		b = append(bulk.appendBulk(b[:len(b)-1]), '}')
	}
	return b, err
}

// DepthBound returns a depth that the JSON in data cannot exceed, without parsing it.
func DepthBound(data []byte) int {
	return bytes.Count(data, []byte("[")) + bytes.Count(data, []byte("{"))
}

// safeDepth is the nesting that encoding/json allows.
const safeDepth = 10_000

// unmarshal leaves data that could be nested very deeply to encoding/json,
// which refuses it where the faster package would overflow its stack.
// It is for an engine's replies: it lets some oversized numbers wrap around.
func unmarshal(data []byte, into any) error {
	if DepthBound(data) > safeDepth {
		return stdjson.Unmarshal(data, into)
	}
	return json.Unmarshal(data, into)
}

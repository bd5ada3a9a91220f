package engine

import (
	"strings"

	"github.com/go-json-experiment/json/jsontext"
)

// Text gives its pieces to write, in order, each of whole characters. A prompt
// thus goes from its messages into a request without being joined first.
type Text func(write func(piece string))

// TextOf returns s as one piece.
func TextOf(s string) Text { return func(write func(string)) { write(s) } }

// Then returns t followed by s.
func (t Text) Then(s string) Text {
	return func(write func(string)) {
		t(write)
		write(s)
	}
}

func (t Text) String() string {
	var b strings.Builder
	t(func(piece string) { b.WriteString(piece) })
	return b.String()
}

// appendJSON appends t as the inside of a JSON string.
func (t Text) appendJSON(b []byte) []byte {
	t(func(piece string) {
		start := len(b)
		b, _ = jsontext.AppendQuote(b, piece) // bytes that are not UTF-8 become U+FFFD
		b = append(b[:start], b[start+1:len(b)-1]...)
	})
	return b
}

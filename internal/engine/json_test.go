package engine

import (
	"encoding/json"
	"math/rand/v2"
	"strings"
	"testing"
)

func TestAnyTextArrivesAsItIs(t *testing.T) {
	pieces := []string{"plain words", "\n", "\r\n", `"`, `\`, `\n`, "\x00", "\x1b", "<|im_end|>", "é海🙂", "\u2028", "\xff", `","model":"other`}
	r := rand.New(rand.NewPCG(1, 2))
	for range 500 {
		var text strings.Builder
		for range r.IntN(12) {
			text.WriteString(pieces[r.IntN(len(pieces))])
		}
		body, err := appendJSON(nil, textBody{Model: "m", key: "prompt", text: TextOf(text.String())})
		var got struct{ Model, Prompt string }
		if err == nil {
			err = json.Unmarshal(body, &got)
		}
		if err != nil || got.Model != "m" || got.Prompt != string([]rune(text.String())) {
			t.Fatalf("%q went as %s: %v", &text, body, err)
		}
	}
}

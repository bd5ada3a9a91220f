package main

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/prompt"
)

func FuzzARequestReadsAsTheStandardLibraryReadsIt(f *testing.F) {
	for _, body := range []string{
		hello, `null`, `[]`, `{"messages": null, "stop": null, "seed": null}`, `{"messages": [null, {}]}`,
		`{"MESSAGES": [{"Role": "user", "content": [{"type": "text", "text": "a\n\"b\""}]}], "stop": ["x", 1], "temperature": 1e-1}`,
		`{"messages": [{"role": "user", "content": "\ud83d\ude00 \ud83d \ude00x \u00e9 海 \/"}], "logit_bias": {"1": -100}, "tools": [null]}`,
		`{"messages": [{"content": 5}], "seed": 1.5}`, `{"seed": 9223372036854775808}`, `{"seed": 01}`, `{"max_tokens": 1e999}`,
		`{"memory": "m", "bot_name": "Ada", "chat_history": [{"sender": "Sam", "message": "Hi\t"}], "other": [[{"a": [1]}]]}`,
		`{"stream": true} x`, `{"stream": true,}`, "{\"memory\": \"a\nb\"}",
		`{"stop": ` + strings.Repeat("[", 9000) + strings.Repeat("]", 9000) + `}`, `{"other": ` + strings.Repeat("[", 1<<20),
	} {
		f.Add(body)
	}
	f.Fuzz(func(t *testing.T, body string) {
		for _, pair := range [][2]any{{new(chatRequest), new(chatRequest)}, {new(prompt.Conversation), new(prompt.Conversation)}} {
			got, want := engine.Unmarshal([]byte(body), pair[0]), json.Unmarshal([]byte(body), pair[1])
			if (got == nil) != (want == nil) || got == nil && !reflect.DeepEqual(pair[0], pair[1]) {
				t.Errorf("%.200s: got %.300v and %v; want %.300v and %v", body, pair[0], got, pair[1], want)
			}
		}
	})
}

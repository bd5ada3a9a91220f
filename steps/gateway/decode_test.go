package main

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/engine/enginetest"
	"github.com/slipway/slipway/internal/prompt"
)

// Callers may rely on what encoding/json lets through: keys in any case, repeated
// keys, nulls and halves of surrogate pairs.
func TestBodiesReadAsEncodingJSONReadsThem(t *testing.T) {
	t.Parallel()
	keys := strings.Fields(`messages Messages role ROLE content stream stream_options include_usage max_tokens maxtokens max-tokens
		max_toKens seed ſeed \u0073eed stop top_p tools n memory bot_name BotName chat_history sender message other`)
	scalars := strings.Fields(`null true 0 -0 7 1.0 1.5 1e2 1e999 -1e999 9223372036854775808 21000000000000000000 01 NaN
		"" "7" "user" "é🙂\n" "\ud83d" "\ude42\ud83d" "\u0000" "\x" "open`)
	r := rand.New(rand.NewPCG(1, 2))
	var value func(kind, depth int) string
	value = func(kind, depth int) string {
		if kind > 1 || depth == 0 {
			return scalars[r.IntN(len(scalars))]
		}
		items := make([]string, r.IntN(4))
		for i := range items {
			if kind == 0 {
				items[i] = `"` + keys[r.IntN(len(keys))] + `":` + value(r.IntN(4), depth-1)
			} else {
				items[i] = value(r.IntN(2)*2, depth-1)
			}
		}
		return "{["[kind:kind+1] + strings.Join(items, ",") + "}]"[kind:kind+1]
	}
	nested := func(depth int) string {
		return `{"stop":` + strings.Repeat("[", depth) + strings.Repeat("]", depth) + "}"
	}
	bodies := []string{
		"", "null", hello + hello, hello + " x", nested(9_999), nested(10_000),
		`{"messages": [{"role": "user", "content": "a"}, {"name": "b"}], "messages": [{"content": null}]}`,
		`{"chat_history": [{"sender": "a"}], "chat_history": [{"message": "b"}, null], "memory": "c", "memory": null}`,
	}
	for range 20_000 {
		bodies = append(bodies, value(0, 4))
	}
	for _, body := range bodies {
		readsAlike[chatRequest](t, body)
		readsAlike[struct{ prompt.Conversation }](t, body)
	}
}

func readsAlike[T any](t *testing.T, body string) {
	t.Helper()
	var got, want T
	err, wantErr := decode([]byte(body), &got), json.Unmarshal([]byte(body), &want)
	if (err == nil) != (wantErr == nil) || !reflect.DeepEqual(got, want) {
		t.Fatalf("%.200s: got %.200v and %v; want %.200v and %v", body, got, err, want, wantErr)
	}
	if wantErr == nil && len(body) < quickDepth && !decodeQuickly([]byte(body), new(T)) {
		t.Fatalf("%.200s is decoded twice", body)
	}
}

func TestADeepBodyHoldsLittleStack(t *testing.T) {
	t.Parallel()
	const requests, most = 8, 4 << 20
	for _, depth := range []int{quickDepth - 10, 9_999} {
		fake := enginetest.New(t, enginetest.Config{})
		g := launch(t, []string{"GOGC=off"}, arguments(t, fake.Addr(), "")).waitReady(t) // a collection would shrink the stacks
		deep := `{"top_p":` + strings.Repeat(`{"a":`, depth) + "1" + strings.Repeat("}", depth) + "," + hello[1:]
		var open sync.WaitGroup
		release := hold(fake, completionsPath)
		for range requests {
			open.Go(func() { g.do(t, chatPath, deep) })
		}
		eventually(t, "all are open", func() bool { return len(fake.Requests(completionsPath)) == requests })
		if each := g.metric(t, "go_memstats_stack_inuse_bytes") / requests; each > most {
			t.Errorf("at depth %d, a request holds %.0f bytes of stack; want at most %d", depth, each, most)
		}
		release()
		open.Wait()
	}
}

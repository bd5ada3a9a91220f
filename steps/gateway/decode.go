package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"reflect"
	"strings"

	jsonv2 "github.com/go-json-experiment/json"
	jsonv1 "github.com/go-json-experiment/json/v1"

	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/textfile"
)

// onePass has the decoder of Go 1.27 read as encoding/json does, in under half its time.
var onePass = jsonv2.JoinOptions(jsonv1.DefaultOptionsV1(), jsonv1.ReportErrorsWithLegacySemantics(false))

// quickDepth bounds the stack of onePass, which takes four times as much for each level of nesting.
const quickDepth = 2000

// decodeQuickly reports whether it read body. If not, into may hold a part of it.
func decodeQuickly(body []byte, into any) bool {
	return engine.DepthBound(body) <= quickDepth && jsonv2.Unmarshal(body, into, onePass) == nil
}

// decode reads a JSON body, and says in the caller's terms what is wrong with it.
func decode[T any](body []byte, into *T) error {
	body, err := textfile.Decode(body)
	if err == nil && !decodeQuickly(body, into) {
		// Which fault is reported, and in what words, is encoding/json's to say.
		*into = *new(T)
		err = json.Unmarshal(body, into)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := cmp.Or(strings.TrimPrefix(wrong.Field, "Conversation."), "the body")
		return fault.Input("%s: got %.40s; want %s", field, wrong.Value, jsonKind(wrong.Type))
	} else if err != nil {
		return fault.Input("the body is not JSON: %w", err)
	}
	return nil
}

func jsonKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Struct, reflect.Map:
		return "an object"
	case reflect.Slice:
		return "a list"
	case reflect.String:
		return "text"
	case reflect.Bool:
		return "true or false"
	case reflect.Float64:
		return "a number"
	default:
		return "a whole number"
	}
}

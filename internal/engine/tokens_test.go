package engine

import (
	"bytes"
	"encoding/json"
	"regexp"
	"slices"
	"testing"
)

func TestATokenizersReplyReadsAsJSONDoes(t *testing.T) {
	for reply, skimmed := range map[string]bool{
		`{"count":3,"max_model_len":8192,"tokens":[0,17,151645],"token_strs":null}`: true,
		`{"tokens":[]}`:                         false,
		`{"tokens":[,]}`:                        false,
		`{"tokens":[1,]}`:                       false,
		`{"tokens":[1,,2]}`:                     false,
		`{"tokens":[5],"error":"too long"}`:     true,
		`{"tokens": [1, 2]}`:                    false,
		`{"tokens":[1,-2]}`:                     false,
		`{"tokens":[1.5]}`:                      false,
		`{"tokens":["1]",2]}`:                   false,
		`{"tokens":[1,2`:                        false,
		`{"tokens":[1,2]`:                       false,
		`{"usage":{"tokens":[1,2]}}`:            false,
		`{"a":{"tokens":[1,2]},"tokens":[3]}`:   false,
		`{"a":{"tokens":[1,2]},"tokens":[-1]}`:  false,
		`{"tokens":[1,2],"tokens":[3]}`:         false,
		`{"text":"\"tokens\":[1]","other":[2]}`: false,
		`<html>`:                                false,
	} {
		var want struct {
			Tokens []int
			Error  any
		}
		bad := json.Unmarshal([]byte(reply), &want) != nil || want.Error != nil
		var got tokenized
		err := new(Client).decode("/tokenize", []byte(reply), &got)
		if (err != nil) != bad || !bad && (!slices.Equal(got.Tokens.IDs(), want.Tokens) || got.Tokens.Len() != len(want.Tokens)) {
			t.Errorf("%s: got %v and %v; want %v", reply, got.Tokens.IDs(), err, want.Tokens)
		}
		if new(tokenized).skim([]byte(reply)) != skimmed {
			t.Errorf("%s: skim should report %v", reply, skimmed)
		}
	}
}

func TestAnyByteAnywhereInAListOfIDs(t *testing.T) {
	const whole = "1,23,456,7890,1,23456,7"
	ids := regexp.MustCompile(`^\d+(,\d+)*$`)
	for size := range len(whole) + 1 {
		for i := range size * 256 {
			reply := []byte(whole + "]")
			reply[i/256] = byte(i)
			before := bytes.Clone(reply)
			if list := reply[:size]; onlyIDs(list) != ids.Match(list) || !bytes.Equal(reply, before) {
				t.Fatalf("%q: got %v, and left %q", before[:size], onlyIDs(list), reply)
			}
		}
	}
}

func TestTokensStartWithTheOpeningOnce(t *testing.T) {
	for _, c := range []struct{ start, text, want []int }{
		{nil, []int{7}, []int{7}},
		{[]int{1}, nil, []int{1}},
		{[]int{1}, []int{1}, []int{1}},
		{[]int{1}, []int{1, 2}, []int{1, 2}},
		{[]int{1}, []int{12, 3}, []int{1, 12, 3}},
		{[]int{1, 2}, []int{1, 23}, []int{1, 2, 1, 23}},
	} {
		got := TokensOf(c.text...).startingWith(TokensOf(c.start...))
		var sent []int
		err := json.Unmarshal(got.appendJSON(nil), &sent)
		if err != nil || !slices.Equal(sent, c.want) || !slices.Equal(got.IDs(), c.want) || got.Len() != len(c.want) {
			t.Errorf("%v before %v: got %d tokens, sent as %s; want %v", c.start, c.text, got.Len(), got.appendJSON(nil), c.want)
		}
	}
}

package engine

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"strconv"
	"strings"
)

// Tokens is a list of token ids. A prompt's thousands of them are only counted
// and sent back to the engine, so they stay in the decimal form that they came in.
type Tokens struct {
	// Each is ids with commas between. opening goes first, and ends in one.
	opening, ids string
}

// TokensOf returns the list of ids.
func TokensOf(ids ...int) Tokens {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = strconv.Itoa(id)
	}
	return Tokens{ids: strings.Join(texts, ",")}
}

// Len returns the number of tokens.
func (t Tokens) Len() int {
	return strings.Count(t.opening, ",") + strings.Count(t.ids, ",") + min(len(t.ids), 1)
}

// IDs returns the tokens as numbers.
func (t Tokens) IDs() (ids []int) {
	for text := range strings.FieldsFuncSeq(t.opening+t.ids, func(r rune) bool { return r == ',' }) {
		id, _ := strconv.Atoi(text) // each is a number
		ids = append(ids, id)
	}
	return ids
}

// startingWith returns t after start, unless it starts so already. Neither has an opening.
func (t Tokens) startingWith(start Tokens) Tokens {
	switch rest, found := strings.CutPrefix(t.ids, start.ids); {
	case start.ids == "" || found && (rest == "" || rest[0] == ','):
		return t
	case t.ids == "":
		return start
	}
	return Tokens{start.ids + ",", t.ids}
}

func (t Tokens) appendJSON(b []byte) []byte {
	return append(append(append(append(b, '['), t.opening...), t.ids...), ']')
}

// UnmarshalJSON implements json.Unmarshaler.
func (t *Tokens) UnmarshalJSON(data []byte) error {
	var ids []int
	err := json.Unmarshal(data, &ids)
	*t = TokensOf(ids...)
	return err
}

// tokenized is the reply of /tokenize.
type tokenized struct {
	failure
	Tokens Tokens `json:"tokens"`
}

// skim decodes a reply as engines write it, without reading its list number by
// number. It reports false for any other.
func (t *tokenized) skim(data []byte) bool {
	const key, standIn = `"tokens":[`, "-1"
	before, after, _ := bytes.Cut(data, []byte(key))
	list, after, closed := bytes.Cut(after, []byte("]"))
	if !closed || !onlyIDs(list) {
		return false
	}
	// The decoder checks the rest, and shows whether this was the reply's own list.
	rest := bytes.Join([][]byte{before, after}, []byte(key+standIn+"]"))
	if bytes.Count(rest, []byte(standIn)) != 1 || unmarshal(rest, t) != nil || t.Tokens.ids != standIn {
		return false
	}
	t.Tokens.ids = string(list)
	return true
}

// onlyIDs reports whether list is digits with single commas between them.
// It looks at eight bytes at a time.
func onlyIDs(list []byte) bool {
	const each, tops = 0x0101010101010101, 0x8080808080808080
	if len(list) == 0 || list[len(list)-1] == ',' {
		return false
	}
	// within sets the top bit of each ASCII byte that lies from lo to hi.
	within := func(word, lo, hi uint64) uint64 { return (word + (0x80-lo)*each) &^ (word + (0x7f-hi)*each) & tops }
	afterComma := uint64(0x80) // so that the list cannot start with one
	for ; len(list) > 0; list = list[8:] {
		if len(list) < 8 {
			list = append(list[:len(list):len(list)], "0000000"...)[:8]
		}
		word := binary.LittleEndian.Uint64(list)
		commas := within(word, ',', ',')
		if word&tops != 0 || commas|within(word, '0', '9') != tops || commas&(commas<<8|afterComma) != 0 {
			return false
		}
		afterComma = commas >> 56
	}
	return true
}

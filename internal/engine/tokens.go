package engine

import (
	"bytes"
	"errors"
	"strconv"
)

// Tokens is a list of token ids. Thousands pass through every request, so it
// reads and writes its JSON without reflection.
type Tokens []int

// MarshalJSON implements json.Marshaler.
func (t Tokens) MarshalJSON() ([]byte, error) {
	out := append(make([]byte, 0, 7*len(t)+2), '[')
	for i, id := range t {
		if i > 0 {
			out = append(out, ',')
		}
		out = strconv.AppendInt(out, int64(id), 10)
	}
	return append(out, ']'), nil
}

// UnmarshalJSON implements json.Unmarshaler, whose data is valid JSON.
func (t *Tokens) UnmarshalJSON(data []byte) error {
	if data[0] != '[' {
		return errors.New("tokens are not a list")
	}
	*t = make(Tokens, 0, bytes.Count(data, []byte(","))+1)
	id, digits := 0, 0
	for _, b := range data[1:] {
		switch {
		case '0' <= b && b <= '9' && digits < 9:
			id, digits = id*10+int(b-'0'), digits+1
		case (b == ',' || b == ']') && digits > 0:
			*t, id, digits = append(*t, id), 0, 0
		case b > ' ' && b != ']':
			return errors.New("a token is not a whole number")
		}
	}
	return nil
}

package engine

import (
	"encoding/json"
	"slices"
	"testing"
)

func TestAPrefixGoesBeforeEachInput(t *testing.T) {
	const prefix = "say \"hi\"\\\n😀"
	body, err := appendJSON(nil, classifyBody{ClassifyRequest: ClassifyRequest{Model: "m", Prefix: TextOf(prefix), Input: []string{"\"a", ""}}})
	var got struct{ Input []string }
	if err == nil {
		err = json.Unmarshal(body, &got)
	}
	if err != nil || !slices.Equal(got.Input, []string{prefix + "\"a", prefix}) {
		t.Errorf("%s: %v", body, err)
	}
}

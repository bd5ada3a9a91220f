package human_test

import (
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/human"
)

func TestWording(t *testing.T) {
	for want, got := range map[string]string{
		"1023 B":                            human.Size(1023),
		"1.5 KiB":                           human.Size(1536),
		"1024 TiB":                          human.Size(1 << 50),
		"a, b":                              human.Some([]string{"a", "b"}),
		"a, b, c, d, e, f, g, h and 2 more": human.Some(strings.Split("abcdefghij", "")),
	} {
		if got != want {
			t.Errorf("got %q; want %q", got, want)
		}
	}
}

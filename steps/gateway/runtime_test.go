package main

import (
	"strings"
	"sync"
	"testing"

	"github.com/slipway/slipway/internal/engine/enginetest"
)

func TestTheHeapsHeadroomFollowsItsLimitAndItsSize(t *testing.T) {
	t.Parallel()
	const percent, large = "go_gc_gogc_percent", 24
	fake := enginetest.New(t, enginetest.Config{})
	var g *gateway
	for _, c := range []struct {
		limit       string
		least, most float64
	}{{"28MiB", 100, 250}, {"230MiB", 1000, 2000}} {
		g = launch(t, []string{"GOMEMLIMIT=" + c.limit}, arguments(t, fake.Addr(), "")).waitReady(t)
		if got := g.metric(t, percent); got < c.least || got > c.most {
			t.Errorf("with a limit of %s, the heap may grow by %v%%; want %v to %v", c.limit, got, c.least, c.most)
		}
	}

	// A sampling field is kept until the reply, which lists it as ignored.
	padded := `{"top_p": "` + strings.Repeat("x", 1000<<10) + `", ` + hello[1:]
	var open sync.WaitGroup
	defer open.Wait()
	defer hold(fake, completionsPath)()
	for range large {
		open.Go(func() { g.do(t, chatPath, padded) })
	}
	eventually(t, "all are open", func() bool { return len(fake.Requests(completionsPath)) == large })
	eventually(t, "a large heap may grow by less than a small one", func() bool {
		g.do(t, predictPath, padded) // refused as empty, which leaves garbage
		return g.metric(t, percent) < 500
	})
}

package main

import (
	"strings"
	"testing"

	"github.com/slipway/slipway/internal/engine/enginetest"
)

func TestCollectionsAreRareAndKeepToTheMemoryLimit(t *testing.T) {
	t.Parallel()
	const mib = 1 << 20
	padded := `{"user": "` + strings.Repeat("x", mib/2) + `", ` + hello[1:]
	for limit, goal := range map[string]struct{ least, most float64 }{"230MiB": {40, 160}, "28MiB": {3, 28}} {
		g := launch(t, []string{"GOMEMLIMIT=" + limit}, arguments(t, enginetest.New(t, enginetest.Config{}).Addr(), "")).waitReady(t)
		const collections, allocated = "go_gc_duration_seconds_count", "go_memstats_alloc_bytes_total"
		first, before := g.metric(t, collections), g.metric(t, allocated)
		for g.metric(t, allocated)-before < 300*mib {
			g.ok(t, chatPath, padded)
		}
		if between := 300 / (g.metric(t, collections) - first); between < goal.least || between > goal.most {
			t.Errorf("with a limit of %s, it collects every %.1f MiB; want %v to %v", limit, between, goal.least, goal.most)
		}
	}
}

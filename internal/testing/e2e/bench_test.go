//go:build e2e && bench

package e2e

import (
	"testing"
	"time"
)

func TestBenchJoin(t *testing.T) {
	s := installAlone(t, onVLLM, "stress: {requests: 1, timeout: 5m}")
	deploy := func() time.Duration {
		r := s.submit("--parameter-file="+labFolder+"/demo.yaml", "engine=shared").succeeds()
		for _, step := range []string{"admit", "upload", "template", "deploy", "promote", "settle"} {
			t.Logf("%s: %s", step, r.node(step).GetDuration())
		}
		return r.workflow().Status.GetDuration() - r.node("stress-check").GetDuration()
	}
	first := deploy()
	joining := deploy()
	t.Logf("but for the stress check, a first deploy takes %s, and one that joins its engine %s", first, joining)
	if joining > first/2 {
		t.Error("want at most half")
	}
}

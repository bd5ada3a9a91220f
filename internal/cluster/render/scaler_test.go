package render_test

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/cluster/render"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/store/record"
	"github.com/slipway/slipway/internal/testing/servingtest"
)

func TestAnIdleEngineOutstaysItsStartButNotItsWaitForANode(t *testing.T) {
	for start, want := range map[record.Start]int64{{Load: 60}: 900, {Image: 100, Weights: 200, Load: 300}: 1200, {Node: 3000, Load: 300}: 900} {
		r := servingtest.Record("org/a")
		r.Start = &start
		scaler := render.Scaler(settings.Default(), []record.Record{r})[0].(*unstructured.Unstructured)
		if got, _, _ := unstructured.NestedInt64(scaler.Object, "spec", "cooldownPeriod"); got != want {
			t.Errorf("%v, and it idles for %d s; want %d", &start, got, want)
		}
	}
}

func TestOnlyTheGatewayOfASleeperHoldsRequests(t *testing.T) {
	for _, r := range []record.Record{servingtest.Record("org/a"), adapterRecord()} {
		for fewest, want := range []bool{true, false} {
			r.Submission.MinReplicas = &fewest
			manifest := must(servingtest.Render(t, "scaling: {hold_time: 90s}", r).YAML())
			if got := strings.Contains(string(manifest), "--hold=1m30s"); got != want {
				t.Errorf("%s with min_replicas %d holds requests: %t", r.ID, fewest, got)
			}
		}
	}
}

//go:build e2e

package e2e

import (
	"testing"

	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/record"
)

func TestSubmissionIsDeployedAndAnswers(t *testing.T) {
	s := install(t, "")

	run := s.submit("model_repo=" + tinyRepo()).succeeds()

	if status := run.admitted().Status; status != record.Deployed {
		t.Errorf("the record is %s; want deployed", status)
	}
	reply, err := chat(t.Context(), run.output(contract.Endpoint), "Hello!")
	check(t, err)
	t.Logf("the model says %q", reply)
}

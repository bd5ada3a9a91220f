package launch

import (
	"log"
	"strings"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/cluster/argo"
)

func TestALineIsProgressOnlyIfItsRunLastsAndAStepHasSetIt(t *testing.T) {
	const placeholder = "No step has reported yet"
	for name, tc := range map[string]struct {
		age        time.Duration
		phase      argo.Phase
		line, want string
	}{
		"a long run":      {time.Hour, argo.Running, "Deploying", "Deploying\n"},
		"its placeholder": {time.Hour, argo.Running, placeholder, ""},
		"its end":         {time.Hour, argo.Succeeded, "Deployed", ""},
		"a brief run":     {0, argo.Running, "Pinned", ""},
	} {
		var said strings.Builder
		l := Launcher{Template: argo.Template{Line: placeholder}, Log: log.New(&said, "", 0)}
		r := Run{launcher: l, started: time.Now().Add(-tc.age), said: map[string]string{}}
		if r.note(argo.State{Phase: tc.phase, Line: tc.line}); said.String() != tc.want {
			t.Errorf("%s: it says %q; want %q", name, said.String(), tc.want)
		}
	}
}

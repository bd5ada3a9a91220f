package settings

import (
	"time"

	"github.com/slipway/slipway/internal/fault"
)

// Stress is the gate that a service has to pass.
type Stress struct {
	Requests int      `json:"requests" min:"1" max:"1000000" doc:"Requests in a round."`
	Timeout  Duration `json:"timeout" doc:"The longest that a request may take."`
	Rounds   int      `json:"rounds" min:"1" max:"100" doc:"How many rounds a service gets to pass one."`
}

func defaultStress() Stress {
	return Stress{Requests: 30, Timeout: Duration(20 * time.Second), Rounds: 3}
}

func (s *Stress) check(faults *fault.List) { checkPositive(faults, "stress.timeout", s.Timeout) }

// Scoring describes family-friendly scoring.
type Scoring struct {
	Judge Judge `json:"judge" doc:"The service that rates replies. Without one, nothing is scored."`
}

// Judge is the service that rates replies.
type Judge struct {
	URL    string `json:"url" doc:"The base URL of the server."`
	Secret string `json:"secret,omitempty" doc:"A Secret in the workflow namespace with its key as SLIPWAY_JUDGE_KEY."`
}

func defaultScoring() Scoring { return Scoring{} }

func (s *Scoring) check(faults *fault.List) {
	checkURL(faults, "scoring.judge.url", &s.Judge.URL)
	checkName(faults, "scoring.judge.secret", s.Judge.Secret)
}

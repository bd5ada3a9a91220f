package settings

import (
	"fmt"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/submission"
)

// Eligibility says what a submission needs for a place on the leaderboard.
type Eligibility struct {
	MaxOutputTokens int `json:"max_output_tokens" min:"0" doc:"The reply length that makes battles comparable. 0 accepts any."`
}

func defaultEligibility() Eligibility { return Eligibility{MaxOutputTokens: 64} }

// Reason says why s is ineligible, or is empty.
func (e Eligibility) Reason(s submission.Submission) string {
	if e.MaxOutputTokens != 0 && s.GenerationParams.MaxOutputTokens != e.MaxOutputTokens {
		return fmt.Sprintf("max_output_tokens!=%d", e.MaxOutputTokens)
	}
	return ""
}

// Policy says when submissions are retired.
type Policy struct {
	Schedule string `json:"schedule" doc:"When slipway-manage sweeps and applies the policy, in cron syntax and UTC."`
	DryRun   bool   `json:"dry_run" doc:"Only log what the policy would do. The sweep still runs."`
}

func defaultPolicy() Policy { return Policy{Schedule: "*/5 * * * *"} }

func (p *Policy) check(faults *fault.List) { checkCron(faults, "policy.schedule", &p.Schedule) }

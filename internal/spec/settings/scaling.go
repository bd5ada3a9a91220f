package settings

import (
	"cmp"
	"time"

	"github.com/slipway/slipway/internal/spec/unit"
)

// Scaling applies to the submissions that give min_replicas or max_replicas. Its zero value holds the defaults.
type Scaling struct {
	IdleTime unit.Duration `json:"idle_time" doc:"How long an engine stays once it is not needed. 0s is 15m, or twice the time that it took to start on its node if that is longer."`
	HoldTime unit.Duration `json:"hold_time" doc:"How long a gateway holds a request while its engine wakes. 0s is 5m."`
}

// Idle returns how long an engine stays unused. One that went while it loaded would never serve a caller who tries again.
func (s Scaling) Idle(start time.Duration) time.Duration {
	return cmp.Or(s.IdleTime.Std(), max(15*time.Minute, 2*start))
}

// Hold returns how long a request waits for a sleeping engine.
func (s Scaling) Hold() time.Duration { return cmp.Or(s.HoldTime.Std(), 5*time.Minute) }

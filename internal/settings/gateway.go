package settings

import (
	"maps"
	"slices"

	"github.com/slipway/slipway/internal/fault"
)

// Gateway describes the front of each service.
type Gateway struct {
	CPU    CPU   `json:"cpu" doc:"The CPU request."`
	Memory Bytes `json:"memory" doc:"The memory request and limit."`
}

func defaultGateway() Gateway { return Gateway{CPU: 250, Memory: 256 * MiB} }

func (g *Gateway) check(faults *fault.List) {
	if g.Memory < 32*MiB {
		faults.Add("gateway.memory", "got %s; want at least 32Mi", g.Memory)
	}
}

// RewardModel is a classifier behind vLLM's /classify.
type RewardModel struct {
	URL    string `json:"url" required:"true" doc:"The base URL of the server."`
	Model  string `json:"model,omitempty" doc:"The name that it serves the model under."`
	Secret string `json:"secret,omitempty" doc:"A Secret in the serving namespace with its key as SLIPWAY_REWARD_KEY."`
}

// RewardModels holds the reward models by name.
type RewardModels map[string]RewardModel

func (rs *RewardModels) check(faults *fault.List) {
	for _, name := range slices.Sorted(maps.Keys(*rs)) {
		r := (*rs)[name]
		checkURL(faults, "reward_models."+name+".url", &r.URL)
		checkName(faults, "reward_models."+name+".secret", r.Secret)
		(*rs)[name] = r
	}
}

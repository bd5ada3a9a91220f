package settings

import (
	"time"

	"github.com/slipway/slipway/internal/fault"
)

// Serving describes the engine's pods.
type Serving struct {
	GPUMemoryUtilization      float64           `json:"gpu_memory_utilization" above:"0" max:"1" doc:"The share of each GPU's memory that vLLM takes."`
	ServiceAccountAnnotations map[string]string `json:"service_account_annotations,omitempty" doc:"Annotations of the serving pods' service account, as for IRSA."`
	NetworkPolicy             bool              `json:"network_policy" doc:"Let only a gateway and slipway's steps reach an engine."`
}

func defaultServing() Serving { return Serving{GPUMemoryUtilization: 0.9} }

func (s *Serving) check(faults *fault.List) {
	checkKeys(faults, "serving.service_account_annotations", s.ServiceAccountAnnotations)
}

// Deploy limits the waits of a deploy.
type Deploy struct {
	GPUWait       Duration `json:"gpu_wait" doc:"How long to wait for busy GPUs."`
	KeepOnFailure Duration `json:"keep_on_failure" doc:"How long a failed service stays, with its GPUs, for debugging."`
}

func defaultDeploy() Deploy { return Deploy{GPUWait: Duration(time.Hour)} }

func (d *Deploy) check(faults *fault.List) { checkPositive(faults, "deploy.gpu_wait", d.GPUWait) }

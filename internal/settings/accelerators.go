package settings

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/fault"
)

// The values of Accelerator.Vendor.
const (
	NVIDIA = "nvidia"
	AMD    = "amd"
)

// Accelerator is a pool of nodes with one kind of GPU.
type Accelerator struct {
	Name           string              `json:"name" required:"true" doc:"What submissions call it."`
	Vendor         string              `json:"vendor" enum:"nvidia,amd" doc:"Who makes the card."`
	Resource       string              `json:"resource" doc:"The extended resource that counts its GPUs."`
	Memory         Bytes               `json:"memory" doc:"The memory of one GPU."`
	GPUsPerNode    int                 `json:"gpus_per_node" min:"1" max:"64" doc:"The most GPUs that one replica can have."`
	NodeSelector   map[string]string   `json:"node_selector" doc:"The labels of its nodes."`
	Tolerations    []corev1.Toleration `json:"tolerations" doc:"Tolerations for its nodes' taints."`
	RuntimeClass   string              `json:"runtime_class,omitempty" doc:"The RuntimeClass of its pods."`
	ScalesFromZero bool                `json:"scales_from_zero" doc:"Accept submissions while the pool has no node."`
}

// Accelerators lists the pools in order of preference.
type Accelerators []Accelerator

// Named returns the accelerator with the given name.
func (as Accelerators) Named(name string) (Accelerator, bool) {
	i := slices.IndexFunc(as, func(a Accelerator) bool { return a.Name == name })
	if i < 0 {
		return Accelerator{}, false
	}
	return as[i], true
}

func defaultAccelerators() Accelerators {
	return Accelerators{{
		Name: "h100", Vendor: NVIDIA, Resource: "nvidia.com/gpu", Memory: 81559 * MiB, GPUsPerNode: 8,
		NodeSelector: map[string]string{"nvidia.com/gpu.product": "NVIDIA-H100-80GB-HBM3"},
		Tolerations:  []corev1.Toleration{{Key: "nvidia.com/gpu", Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoSchedule}},
	}}
}

func (as *Accelerators) check(faults *fault.List) {
	for i, a := range *as {
		checkLabel(faults, fmt.Sprintf("accelerators[%d].name", i), a.Name, 63)
	}
}

// Package rollout reads how far a service has come, or why it never will be
// ready. KServe's own status hides most causes, so it goes by the pods.
package rollout

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/human"
	"github.com/slipway/slipway/internal/spec/unit"
)

// Phase is a stage on the way to ready. Its value is the progress out of 100.
type Phase int

// The phases, in order.
const (
	Creating   Phase = 1
	Scheduling Phase = 5
	Pulling    Phase = 15
	Fetching   Phase = 30
	Starting   Phase = 50
	Loading    Phase = 60
	Answering  Phase = 95 // the furthest that the cluster alone can show
	Ready      Phase = 100
)

func (p Phase) String() string {
	return map[Phase]string{
		Creating:   "creating pods",
		Scheduling: "waiting for GPUs",
		Pulling:    "pulling images",
		Fetching:   "fetching weights",
		Starting:   "starting the gateway",
		Loading:    "loading the model",
		Answering:  "waiting for a first answer",
		Ready:      "ready",
	}[p]
}

// State is the phase of the pod that is furthest behind.
type State struct {
	Phase  Phase
	Detail string
}

// Limits says what a rollout should reach, and how long it may take.
type Limits struct {
	Replicas          int
	GPUWait, LoadWait time.Duration
	// Scales says that the engine's pool gets nodes when pods wait for them.
	Scales bool
}

// Snapshot is what the cluster shows of one rollout at one moment.
type Snapshot struct {
	Now time.Time
	// Since is the earliest that a wait counts from, where the pods may be older than the rollout.
	Since time.Time
	// Labels are those of the service.
	Labels map[string]string
	// Short is for how long there have been too few pods.
	Short time.Duration
	// URL is the service's address, and Complaint why KServe could not reconcile it.
	URL, Complaint string
	Deployments    []appsv1.Deployment
	Pods           []corev1.Pod
	// Events holds those of the pods that are pending.
	Events []corev1.Event
	// Logs holds the log of each container's last run that ended, by POD/CONTAINER.
	Logs map[string]string
	// Failing holds, by the same key, for how long a container's pulls or runs have kept failing.
	Failing map[string]time.Duration
	// Nodes, and the pods of every submission, are read while a pod has no node.
	Nodes      []corev1.Node
	Neighbours []corev1.Pod
}

// waited returns how long this rollout has waited for what began at the given time.
func (s Snapshot) waited(began time.Time) time.Duration {
	return min(s.Now.Sub(began), s.Now.Sub(s.Since))
}

const (
	// complaintPatience outlasts the conflicts and webhook timeouts that controllers retry.
	complaintPatience = 20 * time.Second
	creationPatience  = 5 * time.Minute
	// outagePatience is how long the kubelet may keep trying a registry or the store.
	outagePatience = 5 * time.Minute
)

// Diagnose returns the state of a rollout, or the error that ends it.
func Diagnose(s Snapshot, limits Limits) (State, error) {
	if err := s.evictions(limits); err != nil {
		return State{}, err
	}
	slowest := State{Phase: Answering}
	note := func(state State) {
		if state.Phase < slowest.Phase {
			slowest = state
		}
	}
	for _, component := range serving.Components(s.Labels) {
		pods := serving.Live(s.Pods, component)
		for _, pod := range pods {
			state, err := s.pod(pod, limits)
			if err != nil {
				return state, err
			}
			note(state)
		}
		if len(pods) < limits.Replicas {
			if err := s.creation(component); err != nil {
				return State{}, err
			}
			note(State{Creating, fmt.Sprintf("%d of %d %s pods exist", len(pods), limits.Replicas, serving.Role(component))})
		}
	}
	return slowest, nil
}

// creation says why a component's pods are not being made, if that is known.
func (s Snapshot) creation(component string) error {
	role := serving.Role(component)
	refusal := serving.Refusal(s.Deployments, component)
	switch has := func(text string) bool { return strings.Contains(refusal, text) }; {
	case has("exceeded quota"), has("failed quota"):
		return fault.Final("the namespace's quota has no room for the %s: %s; raise the quota or retire a submission", role, refusal)
	case has("violates PodSecurity"):
		return fault.Final("the namespace's Pod Security level refuses the %s: %s; relax the level, or meet it with serving.pod_patch", role, refusal)
	case has("service account"):
		return fault.Final("the %s's service account is missing: %s; apply the manifests from `slipway generate`", role, refusal)
	case has("forbidden") && !has("status unknown for quota"), has("denied the request"), has("is invalid"):
		return fault.Final("the cluster refuses the %s's pod: %s; change the serving settings or the cluster's policy", role, refusal)
	case refusal != "" && s.Short > complaintPatience:
		return fault.Transient("the %s's pod could not be created: %s; check the cluster's admission webhooks", role, refusal)
	case s.Complaint != "" && s.Short > complaintPatience:
		return fault.Final("KServe cannot create the service: %s; check the serving settings and KServe's log", human.Clip(s.Complaint))
	case s.Short > creationPatience:
		return fault.Transient("the %s's pods have not been created in %s; check that KServe's controller is running", role, unit.Duration(creationPatience))
	}
	return nil
}

// evictions fails once nodes have thrown out more of a component's pods than
// the loss of one node explains. Each was replaced in silence.
func (s Snapshot) evictions(limits Limits) error {
	ended := map[string]int{}
	for _, pod := range s.Pods {
		if pod.Status.Phase != corev1.PodFailed || pod.DeletionTimestamp != nil {
			continue
		}
		component := pod.Labels[serving.LabelComponent]
		if ended[component]++; ended[component] > limits.Replicas {
			return fault.Final("nodes keep ending the pods (%s): %s; check the disk, memory and GPUs of %s",
				cmp.Or(pod.Status.Reason, "Failed"), human.Clip(pod.Status.Message), pod.Spec.NodeName)
		}
	}
	return nil
}

package serving

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/chat/engine"
	"github.com/slipway/slipway/internal/human"
)

// Role returns what messages call the pods of a component.
func Role(component string) string {
	return map[string]string{Engine: "engine", Gateway: "gateway", Guest: "gateway", Router: "router"}[component]
}

// Live returns the pods of a component that have not ended and are not being deleted.
func Live(pods []corev1.Pod, component string) []corev1.Pod {
	return slices.DeleteFunc(slices.Clone(pods), func(p corev1.Pod) bool {
		ended := p.Status.Phase == corev1.PodFailed || p.Status.Phase == corev1.PodSucceeded
		return ComponentOf(p.Labels) != component || p.DeletionTimestamp != nil || ended
	})
}

// Condition returns a pod's condition of the given type, or the zero value.
func Condition(pod corev1.Pod, kind corev1.PodConditionType) corev1.PodCondition {
	for _, c := range pod.Status.Conditions {
		if c.Type == kind {
			return c
		}
	}
	return corev1.PodCondition{}
}

// Ready reports whether a pod takes requests.
func Ready(pod corev1.Pod) bool {
	return Condition(pod, corev1.PodReady).Status == corev1.ConditionTrue
}

// PodURL returns the address of a pod's server.
func PodURL(pod corev1.Pod) string {
	for _, c := range pod.Spec.Containers {
		if c.Name == MainContainer && len(c.Ports) > 0 {
			return "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(c.Ports[0].ContainerPort)))
		}
	}
	return ""
}

// FirstRequest returns what a new engine has to answer before it counts as deployed.
func FirstRequest(model string) engine.CompletionRequest {
	return engine.CompletionRequest{Model: model, Prompt: "Hello", Sampling: engine.Sampling{MaxTokens: 2}}
}

// unwell says why the named service, with these labels, has fewer than replicas ready pods of one of its components.
// shared holds the pods of its shared engine, if it has one.
func (c Cluster) unwell(ctx context.Context, name string, labels map[string]string, pods, shared []corev1.Pod, replicas int) (string, error) {
	front := Front(labels)
	if front == Router {
		return unhealthy(pods, Router, replicas), nil
	}
	engines := slices.Concat(pods, shared)
	why := cmp.Or(unhealthy(engines, Engine, enginesNeeded(labels, engines, replicas)), unhealthy(pods, front, replicas))
	if why != "" || len(Live(engines, Engine)) > 0 {
		return why, nil
	}
	// Only its Deployment tells an engine that sleeps from one whose pod cannot be created.
	deployments, err := c.Deployments(ctx, cmp.Or(labels[LabelGuest], name))
	if refusal := Refusal(deployments, Engine); refusal != "" {
		why = "its engine cannot wake: " + refusal
	}
	return why, err
}

// Refusal returns why the cluster does not create the pods of a component, if its Deployment says so.
func Refusal(deployments []appsv1.Deployment, component string) string {
	for _, d := range deployments {
		for _, c := range d.Status.Conditions {
			current := ComponentOf(d.Spec.Template.Labels) == component && d.Status.ObservedGeneration == d.Generation
			if current && c.Type == appsv1.DeploymentReplicaFailure && c.Status == corev1.ConditionTrue {
				return human.Clip(c.Message)
			}
		}
	}
	return ""
}

// enginesNeeded is 0 for a service that sleeps or is waking, but not for one that fails to wake.
func enginesNeeded(labels map[string]string, pods []corev1.Pod, replicas int) int {
	fewest, err := strconv.Atoi(labels[LabelFewest])
	switch {
	case err != nil:
		return replicas
	case slices.ContainsFunc(Live(pods, Engine), func(p corev1.Pod) bool { return hindrance(p) != starting }):
		return min(max(fewest, 1), replicas)
	}
	return min(fewest, replicas)
}

// unhealthy says why fewer than replicas of a component's pods are ready.
// The text holds no time or count of restarts, so it stays the same while the cause does.
func unhealthy(pods []corev1.Pod, component string, replicas int) string {
	live := Live(pods, component)
	unready := slices.DeleteFunc(slices.Clone(live), Ready)
	ready := len(live) - len(unready)
	if ready >= replicas {
		return ""
	}
	verdict := fmt.Sprintf("%d of %d %s pods are ready", ready, replicas, Role(component))
	if len(unready) > 0 {
		verdict += ": " + unready[0].Name + " " + hindrance(unready[0])
	}
	return verdict
}

const (
	starting = "is starting or failing its probes"
	// sandboxPatience outlasts a pull of vLLM's image, which a kubelet may count as part of the sandbox.
	sandboxPatience = 30 * time.Minute
)

func hindrance(pod corev1.Pod) string {
	if Condition(pod, corev1.PodScheduled).Status == corev1.ConditionFalse {
		return "has no node"
	}
	if c := Condition(pod, corev1.PodReadyToStartContainers); c.Status == corev1.ConditionFalse && time.Since(c.LastTransitionTime.Time) > sandboxPatience {
		return "does not get its volumes, its network or its image"
	}
	for _, c := range Containers(pod) {
		if exit := LastExit(c); exit != nil && !c.Ready {
			return fmt.Sprintf("has a container that ended with %s (exit code %d)", exit.Reason, exit.ExitCode)
		}
		if w := c.State.Waiting; w != nil && (strings.Contains(w.Reason, "Err") || strings.Contains(w.Reason, "Image")) {
			return "cannot start: " + w.Reason
		}
	}
	return starting
}

// Containers returns the statuses of a pod's containers, the init containers first.
func Containers(pod corev1.Pod) []corev1.ContainerStatus {
	return slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses)
}

// LastExit returns how a container last ended, or nil if it never has.
func LastExit(c corev1.ContainerStatus) *corev1.ContainerStateTerminated {
	return cmp.Or(c.State.Terminated, c.LastTerminationState.Terminated)
}

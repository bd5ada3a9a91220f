package rollout

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/cluster/kube"
	"github.com/slipway/slipway/internal/cluster/serving"
)

// ErrWithdrawn means that somebody has deleted, stopped or replaced the service.
var ErrWithdrawn = errors.New("was deleted, stopped or replaced during the deploy")

// The cause of a crash can be far above the end of vLLM's log.
const (
	logLines = 5000
	logBytes = 4 << 20
)

// Observer takes snapshots of the rollout of one manifest.
type Observer struct {
	cluster      serving.Cluster
	service      *unstructured.Unstructured
	started      time.Time
	shortSince   time.Time
	exitLogs     map[string]string // by container ID
	failingSince map[string]time.Time
}

// NewObserver returns an observer of m, which has been applied to cluster.
func NewObserver(cluster serving.Cluster, m serving.Manifest) *Observer {
	return &Observer{cluster: cluster, service: m.Service, started: time.Now(), exitLogs: map[string]string{}}
}

// Observe reads what Diagnose needs. While all goes well, that is two requests.
func (o *Observer) Observe(ctx context.Context) (s Snapshot, err error) {
	service, err := o.cluster.Get(ctx, o.service.GetName())
	if err != nil {
		return s, err
	}
	if service == nil || service.GetDeletionTimestamp() != nil || serving.Stopped(service) || !o.current(service.GetLabels()) {
		return s, ErrWithdrawn
	}
	s.URL, _, _ = unstructured.NestedString(service.Object, "status", "address", "url")
	s.Complaint = complaint(service)
	if s.Pods, err = o.pods(ctx); err != nil {
		return s, err
	}
	s.Now = time.Now()

	s.Labels = o.service.GetLabels()
	if s.Labels[serving.LabelShared] != "" {
		s.Since = o.started
		s.Pods = o.relevant(s.Pods)
	}
	short := func(component string) bool { return len(serving.Live(s.Pods, component)) < serving.Replicas(o.service) }
	if !slices.ContainsFunc(serving.Components(s.Labels), short) {
		o.shortSince = time.Time{}
	} else {
		if o.shortSince.IsZero() {
			o.shortSince = s.Now
		}
		s.Short = s.Now.Sub(o.shortSince)
		if s.Deployments, err = o.deployments(ctx); err != nil {
			return s, err
		}
	}
	s.Failing = o.failing(s)
	if slices.ContainsFunc(s.Pods, unschedulable) {
		if s.Nodes, err = o.cluster.Nodes(ctx, commonSelector(s.Pods)); err != nil {
			return s, err
		}
		if s.Neighbours, err = o.cluster.Pods(ctx, serving.LabelSubmission); err != nil {
			return s, err
		}
	}
	s.Logs = map[string]string{}
	for _, pod := range s.Pods {
		if pod.Spec.NodeName != "" && phase(pod) == Pulling {
			events, err := o.events(ctx, pod.Name)
			if err != nil {
				return s, err
			}
			s.Events = append(s.Events, events...)
		}
		for _, c := range serving.Containers(pod) {
			if serving.LastExit(c) != nil && !c.Ready {
				s.Logs[logName(pod, c)] = o.exitLog(ctx, pod, c)
			}
		}
	}
	return s, nil
}

// relevant returns the pods of a shared engine that say how one more user fares: those
// that are ready if they are enough, and else all but those that had ended before it came.
func (o *Observer) relevant(pods []corev1.Pod) []corev1.Pod {
	ready := slices.DeleteFunc(serving.Live(pods, serving.Engine), func(p corev1.Pod) bool { return !serving.Ready(p) })
	if len(ready) >= serving.Replicas(o.service) {
		return ready
	}
	return slices.DeleteFunc(pods, func(p corev1.Pod) bool {
		return p.Status.Phase == corev1.PodFailed && p.CreationTimestamp.Time.Before(o.started.Truncate(time.Second))
	})
}

// failing times each container's spell of failures. A run that lasts ends the spell.
func (o *Observer) failing(s Snapshot) map[string]time.Duration {
	since := map[string]time.Time{}
	spells := map[string]time.Duration{}
	for _, pod := range s.Pods {
		for _, c := range serving.Containers(pod) {
			pull := c.State.Waiting != nil && (c.State.Waiting.Reason == errImagePull || c.State.Waiting.Reason == imagePullBackOff)
			lasts := c.Ready || (c.State.Running != nil && s.Now.Sub(c.State.Running.StartedAt.Time) > outagePatience)
			if name := logName(pod, c); pull || (serving.LastExit(c) != nil && !lasts) {
				since[name] = cmp.Or(o.failingSince[name], s.Now)
				spells[name] = s.Now.Sub(since[name])
			}
		}
	}
	o.failingSince = since
	return spells
}

// commonSelector returns the node labels that every pod without a node asks for.
func commonSelector(pods []corev1.Pod) (common map[string]string) {
	for i, pod := range slices.DeleteFunc(slices.Clone(pods), func(p corev1.Pod) bool { return !unschedulable(p) }) {
		if i == 0 {
			common = maps.Clone(pod.Spec.NodeSelector)
		}
		maps.DeleteFunc(common, func(key, value string) bool { return pod.Spec.NodeSelector[key] != value })
	}
	return common
}

func (o *Observer) current(labels map[string]string) bool {
	return labels[serving.LabelRollout] == o.service.GetLabels()[serving.LabelRollout]
}

func (o *Observer) pods(ctx context.Context) ([]corev1.Pod, error) {
	return o.cluster.Pods(ctx, labels.Set{
		serving.LabelService: o.service.GetName(),
		serving.LabelRollout: o.service.GetLabels()[serving.LabelRollout],
	}.String())
}

func (o *Observer) deployments(ctx context.Context) ([]appsv1.Deployment, error) {
	all, err := o.cluster.Deployments(ctx, o.service.GetName())
	return slices.DeleteFunc(all, func(d appsv1.Deployment) bool { return !o.current(d.Spec.Template.Labels) }), err
}

// events returns the events of the named object or, with no name, of the whole namespace.
func (o *Observer) events(ctx context.Context, name string) ([]corev1.Event, error) {
	var options metav1.ListOptions
	if name != "" {
		options.FieldSelector = "involvedObject.name=" + name
	}
	list, err := o.cluster.Kube.Core.Events(o.cluster.Namespace).List(ctx, options)
	if err != nil {
		return nil, kube.Explain("listing the events", err)
	}
	return list.Items, nil
}

// exitLog returns the log of a container's last run that ended. Without it the
// diagnosis falls back on the termination message, so a failure only warns.
func (o *Observer) exitLog(ctx context.Context, pod corev1.Pod, c corev1.ContainerStatus) string {
	id := serving.LastExit(c).ContainerID
	if o.exitLogs[id] == "" {
		text, err := o.log(ctx, pod, c.Name, c.State.Terminated == nil)
		if err != nil {
			slog.Warn("a log could not be read", "error", err)
		}
		o.exitLogs[id] = text
	}
	return o.exitLogs[id]
}

func (o *Observer) log(ctx context.Context, pod corev1.Pod, container string, previous bool) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second) // a lost node answers nothing
	defer cancel()
	options := &corev1.PodLogOptions{Container: container, Previous: previous, TailLines: new(int64(logLines)), LimitBytes: new(int64(logBytes))}
	text, err := o.cluster.Kube.Core.Pods(pod.Namespace).GetLogs(pod.Name, options).Do(ctx).Raw()
	if err != nil {
		return "", kube.Explain("reading the log of "+pod.Name, err)
	}
	return string(text), nil
}

// complaint returns the message of a condition in which KServe says that it failed.
func complaint(service *unstructured.Unstructured) string {
	conditions, _, _ := unstructured.NestedSlice(service.Object, "status", "conditions")
	for _, item := range conditions {
		if c, _ := item.(map[string]any); c["reason"] == "ReconcileFailed" {
			message, _ := c["message"].(string)
			return message
		}
	}
	return ""
}

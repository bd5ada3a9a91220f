package serving

import (
	"context"
	"encoding/json"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/slipway/slipway/internal/cluster/kube"
	"github.com/slipway/slipway/internal/fault"
)

// RestoreHint ends a message about a deployed submission that has lost its service.
const RestoreHint = "bring it back with the action restore of slipway-manage"

// Standing reports whether an InferenceService, which may be nil, is slipway's and is meant to have pods.
func Standing(service *unstructured.Unstructured) bool {
	return ours(service) && service.GetDeletionTimestamp() == nil && !Stopped(service)
}

// Answers reports whether the named service stands, with a ready pod of each of its components.
func (c Cluster) Answers(ctx context.Context, name string) (bool, error) {
	service, err := c.Get(ctx, name)
	if err != nil || !Standing(service) {
		return false, err
	}
	why, _, err := c.whyUnfit(ctx, name)
	return why == "", err
}

// whyUnfit also returns the component that callers reach.
func (c Cluster) whyUnfit(ctx context.Context, name string) (why, front string, err error) {
	pods, err := c.Pods(ctx, LabelService+"="+name)
	pods = slices.DeleteFunc(pods, func(p corev1.Pod) bool { return !marked(p.Labels) })
	var labels map[string]string
	if len(pods) > 0 {
		labels = pods[0].Labels
	}
	var shared []corev1.Pod
	if engine := labels[LabelGuest]; engine != "" {
		shared, err = c.Pods(ctx, LabelService+"="+engine)
	}
	if err == nil {
		why, err = c.unwell(ctx, name, labels, pods, shared, 1)
	}
	return why, Front(labels), err
}

// ChangeGateway changes the containers and volumes of a service's gateways or routers. KServe
// replaces each only once its successor is ready. The engines stay as they are.
func (c Cluster) ChangeGateway(ctx context.Context, name string, change func(*corev1.PodSpec)) (changed bool, err error) {
	service, err := c.live(ctx, name)
	if err != nil {
		return false, err
	}
	var pod corev1.PodSpec
	front := Slot(Front(service.GetLabels()))
	fields, _, _ := unstructured.NestedMap(service.Object, "spec", front)
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &pod); err != nil || len(pod.Containers) == 0 {
		return false, fault.Final("the InferenceService %s has no gateway; delete it, and %s", name, RestoreHint)
	}
	before := pod.DeepCopy()
	if change(&pod); equality.Semantic.DeepEqual(*before, pod) {
		return false, nil
	}
	return true, c.patchSpec(ctx, name, object{front: object{
		"containers":         pod.Containers,
		"volumes":            pod.Volumes,
		"deploymentStrategy": object{"type": "RollingUpdate", "rollingUpdate": object{"maxUnavailable": 0, "maxSurge": "25%"}},
	}})
}

// Scale gives a service this many pods of each component, and the objects that it then
// needs. No pod that stays is restarted, and one that goes finishes its replies.
func (c Cluster) Scale(ctx context.Context, name string, replicas int, needs ...any) error {
	service, err := c.live(ctx, name)
	if err != nil {
		return err
	}
	if err := c.attach(ctx, service, needs); err != nil {
		return err
	}
	spec := object{}
	for _, component := range Components(service.GetLabels()) {
		spec[Slot(component)] = object{"minReplicas": replicas, "maxReplicas": replicas}
	}
	return c.patchSpec(ctx, name, spec)
}

// SetFiles changes some of the files that a service's pods mount. Nil removes one.
func (c Cluster) SetFiles(ctx context.Context, name string, files map[string]*string) error {
	patch, _ := json.Marshal(object{"data": files}) // only text
	_, err := c.Kube.Core.ConfigMaps(c.Namespace).Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return kube.Explain("changing the files of "+name, err)
}

type object = map[string]any

func (c Cluster) live(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	service, err := c.Get(ctx, name)
	if err == nil && !Standing(service) {
		err = fault.Final("the InferenceService %s is gone or stopped; %s", name, RestoreHint)
	}
	return service, err
}

func (c Cluster) patchSpec(ctx context.Context, name string, spec object) error {
	patch, err := json.Marshal(object{"spec": spec})
	if err == nil {
		_, err = c.inferenceServices().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	}
	return kube.Explain("updating the InferenceService "+name, err)
}

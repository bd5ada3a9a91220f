package serving

import (
	"context"
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/slipway/internal/cluster/kube"
)

// Cluster is the serving namespace of a cluster. Each of its operations may be
// repeated, and none touches an object that slipway did not make.
type Cluster struct {
	Kube      *kube.Client
	Namespace string
}

// Service is the state of one of slipway's InferenceServices.
type Service struct {
	Name, SubmissionID string
	Stopped, Deleting  bool
	Replicas           int
	// Placed counts its engines that have a node, and so hold GPUs.
	Placed int
	// Starting is set while one of its engines is not ready.
	Starting bool
	// Shared is set for a shared engine, and Engine is the one that a submission's service uses.
	Shared bool
	Engine string
	// Unhealthy says why a service that should run is short of ready pods.
	Unhealthy string
}

// List returns the services of submissions and the shared engines, by name.
func (c Cluster) List(ctx context.Context) ([]Service, error) {
	list, err := c.inferenceServices().List(ctx, metav1.ListOptions{LabelSelector: LabelSubmission})
	if err != nil {
		return nil, kube.Explain("listing the InferenceServices in "+c.Namespace, err)
	}
	pods, err := c.Pods(ctx, LabelSubmission)
	if err != nil {
		return nil, err
	}
	podsOf := map[string][]corev1.Pod{}
	for _, pod := range pods {
		podsOf[pod.Labels[LabelService]] = append(podsOf[pod.Labels[LabelService]], pod)
	}
	var services []Service
	for _, u := range list.Items {
		s := Service{
			Name:         u.GetName(),
			SubmissionID: SubmissionOf(u.GetLabels()),
			Stopped:      Stopped(&u),
			Deleting:     u.GetDeletionTimestamp() != nil,
			Replicas:     Replicas(&u),
			Shared:       u.GetLabels()[LabelShared] != "",
			Engine:       u.GetLabels()[LabelGuest],
		}
		if !s.Stopped && !s.Deleting {
			s.Placed = len(slices.DeleteFunc(Live(podsOf[s.Name], Engine), func(p corev1.Pod) bool { return p.Spec.NodeName == "" }))
			s.Starting = slices.ContainsFunc(Live(podsOf[s.Name], Engine), func(p corev1.Pod) bool { return !Ready(p) })
			if s.Unhealthy, err = c.unwell(ctx, s.Name, u.GetLabels(), podsOf[s.Name], podsOf[s.Engine], s.Replicas); err != nil {
				return nil, err
			}
		}
		services = append(services, s)
	}
	return services, nil
}

// Stopped reports whether KServe has been told to stop an InferenceService.
func Stopped(service *unstructured.Unstructured) bool {
	return service.GetAnnotations()[AnnotationStop] == "true"
}

// Stop has KServe remove a service's pods, and keeps the service for a redeploy.
// A missing service is no error.
func (c Cluster) Stop(ctx context.Context, name string) error {
	u, err := c.Get(ctx, name)
	if err != nil || !ours(u) {
		return err
	}
	if err := c.removeScaler(ctx, u); err != nil || Stopped(u) {
		return err
	}
	patch := fmt.Appendf(nil, `{"metadata":{"annotations":{%q:"true"}}}`, AnnotationStop)
	_, err = c.inferenceServices().Patch(ctx, name, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: kube.FieldManager})
	return unlessGone("stopping the InferenceService "+name, err)
}

// Delete removes a service and all that it owns. A missing service is no error.
func (c Cluster) Delete(ctx context.Context, name string) error {
	u, err := c.Get(ctx, name)
	if err != nil || !ours(u) {
		return err
	}
	err = c.inferenceServices().Delete(ctx, name, metav1.DeleteOptions{
		PropagationPolicy: new(metav1.DeletePropagationBackground),
		Preconditions:     metav1.NewUIDPreconditions(string(u.GetUID())),
	})
	return unlessGone("deleting the InferenceService "+name, err)
}

// Get returns the InferenceService of that name, whoever made it, or nil if
// the API server says that there is none.
func (c Cluster) Get(ctx context.Context, name string) (*unstructured.Unstructured, error) {
	u, err := c.inferenceServices().Get(ctx, name, metav1.GetOptions{})
	if err != nil {
		return nil, unlessGone("reading the InferenceService "+name, err)
	}
	return u, nil
}

// Pods returns the pods that a label selector matches.
func (c Cluster) Pods(ctx context.Context, selector string) ([]corev1.Pod, error) {
	list, err := c.Kube.Core.Pods(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, kube.Explain("listing the pods in "+c.Namespace, err)
	}
	return list.Items, nil
}

// Deployments returns those that KServe has made for the named service.
func (c Cluster) Deployments(ctx context.Context, name string) ([]appsv1.Deployment, error) {
	list, err := c.Kube.Apps.Deployments(c.Namespace).List(ctx, metav1.ListOptions{LabelSelector: LabelService + "=" + name})
	if err != nil {
		return nil, kube.Explain("listing the Deployments of "+name, err)
	}
	return list.Items, nil
}

func (c Cluster) inferenceServices() dynamic.ResourceInterface {
	return c.Kube.Dynamic.Resource(InferenceServices).Namespace(c.Namespace)
}

func ours(u *unstructured.Unstructured) bool { return u != nil && marked(u.GetLabels()) }

func unlessGone(doing string, err error) error {
	if kube.Gone(err) {
		return nil
	}
	return kube.Explain(doing, err)
}

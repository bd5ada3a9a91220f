package serving

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/slipway/slipway/internal/cluster/kube"
)

// ScaledObjects is KEDA's resource. An engine's has the name of its InferenceService.
var ScaledObjects = schema.GroupVersionResource{Group: "keda.sh", Version: "v1alpha1", Resource: "scaledobjects"}

// InstallKEDA is the remedy for a cluster without it. An earlier release would count the whole namespace's requests.
const InstallKEDA = "install KEDA 2.20 or later"

// HasKEDA reports whether the cluster has KEDA's kinds.
func (c Cluster) HasKEDA(ctx context.Context) (bool, error) {
	_, err := c.scaledObjects().List(ctx, metav1.ListOptions{Limit: 1})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, kube.Explain("looking for KEDA", err)
}

// Scalers returns the names of slipway's ScaledObjects. A cluster without KEDA has none.
func (c Cluster) Scalers(ctx context.Context) (map[string]bool, error) {
	list, err := c.scaledObjects().List(ctx, metav1.ListOptions{LabelSelector: LabelManager + "=" + Manager})
	if apierrors.IsNotFound(err) {
		return nil, nil
	} else if err != nil {
		return nil, kube.Explain("listing the ScaledObjects in "+c.Namespace, err)
	}
	names := map[string]bool{}
	for _, u := range list.Items {
		names[u.GetName()] = true
	}
	return names, nil
}

// Attach applies objects that belong to the named service. It does nothing if that is gone or stopped.
func (c Cluster) Attach(ctx context.Context, name string, objects ...any) error {
	service, err := c.Get(ctx, name)
	if err != nil || !Standing(service) {
		return err
	}
	return c.attach(ctx, service, objects)
}

func (c Cluster) attach(ctx context.Context, service *unstructured.Unstructured, objects []any) error {
	m, err := NewManifest(append([]any{service}, objects...)...)
	if err != nil {
		return err
	}
	return c.applyOwned(ctx, service, m.Owned)
}

// removeScaler also succeeds if KEDA has been uninstalled, which must not keep a service from stopping.
func (c Cluster) removeScaler(ctx context.Context, service *unstructured.Unstructured) error {
	if service.GetLabels()[LabelFewest] == "" {
		return nil
	}
	err := c.scaledObjects().Delete(ctx, service.GetName(), metav1.DeleteOptions{})
	if apierrors.IsNotFound(err) {
		return nil
	}
	return kube.Explain("deleting the ScaledObject "+service.GetName(), err)
}

func (c Cluster) scaledObjects() dynamic.ResourceInterface {
	return c.Kube.Dynamic.Resource(ScaledObjects).Namespace(c.Namespace)
}

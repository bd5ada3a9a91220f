package serving

import (
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/slipway/slipway/internal/spec/settings"
)

// DeployerRules returns what the deployer does in the serving namespace.
func DeployerRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(InferenceServices.Group, InferenceServices.Resource, "get", "create", "patch"),
		rule("", "configmaps", "create", "patch"),
		rule("policy", "poddisruptionbudgets", "create", "patch"),
		rule(ScaledObjects.Group, ScaledObjects.Resource, "create", "patch"),
		rule("", "services", "create", "patch"),
		rule("apps", "deployments", "list"),
		rule("", "pods", "list", "patch"),
		rule("", "pods/log", "get"),
		rule("", "events", "list"),
	}
}

// ManagerRules returns what Cluster's operations on services, routers and aliases do in the serving namespace.
func ManagerRules() []rbacv1.PolicyRule {
	return []rbacv1.PolicyRule{
		rule(InferenceServices.Group, InferenceServices.Resource, "get", "list", "create", "patch", "delete"),
		rule("", "services", "get", "list", "create", "update", "patch", "delete"),
		rule(ScaledObjects.Group, ScaledObjects.Resource, "list", "create", "patch", "delete"),
		rule("", "configmaps", "list", "create", "patch"),
		rule("policy", "poddisruptionbudgets", "create", "patch"),
		rule("apps", "deployments", "list"),
		rule("", "pods", "list", "patch"),
	}
}

// ClusterRules returns all that the deployer and the manager do outside a namespace.
func ClusterRules() []rbacv1.PolicyRule { return []rbacv1.PolicyRule{rule("", "nodes", "list")} }

func rule(group, resource string, verbs ...string) rbacv1.PolicyRule {
	return rbacv1.PolicyRule{APIGroups: []string{group}, Resources: []string{resource}, Verbs: verbs}
}

// NetworkPolicy returns the policy that lets only gateways and workflow pods
// reach an engine, which asks for no API key.
func NetworkPolicy(namespaces settings.Namespaces) *networkingv1.NetworkPolicy {
	having := func(key string, labels map[string]string) *metav1.LabelSelector {
		return &metav1.LabelSelector{
			MatchLabels:      labels,
			MatchExpressions: []metav1.LabelSelectorRequirement{{Key: key, Operator: metav1.LabelSelectorOpExists}},
		}
	}
	engines := having(LabelSubmission, map[string]string{LabelComponent: Engine})
	for _, other := range []string{LabelRouter, LabelGuest} { // predictors only to KServe
		engines.MatchExpressions = append(engines.MatchExpressions, metav1.LabelSelectorRequirement{Key: other, Operator: metav1.LabelSelectorOpDoesNotExist})
	}
	return &networkingv1.NetworkPolicy{
		TypeMeta:   metav1.TypeMeta{APIVersion: "networking.k8s.io/v1", Kind: "NetworkPolicy"},
		ObjectMeta: metav1.ObjectMeta{Name: "slipway-engines", Namespace: namespaces.Serving},
		Spec: networkingv1.NetworkPolicySpec{
			PodSelector: *engines,
			PolicyTypes: []networkingv1.PolicyType{networkingv1.PolicyTypeIngress},
			Ingress: []networkingv1.NetworkPolicyIngressRule{{
				Ports: []networkingv1.NetworkPolicyPort{{Port: new(intstr.FromInt32(Port))}},
				From: []networkingv1.NetworkPolicyPeer{
					{PodSelector: having(LabelSubmission, map[string]string{LabelComponent: Gateway})},
					{PodSelector: having(LabelGuest, nil)},
					{
						NamespaceSelector: &metav1.LabelSelector{MatchLabels: map[string]string{corev1.LabelMetadataName: namespaces.Workflows}},
						PodSelector:       having("workflows.argoproj.io/workflow", nil),
					},
				},
			}},
		},
	}
}

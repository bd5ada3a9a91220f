package render

import (
	"fmt"
	"math"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/store/record"
)

const (
	// aim is the share of its capacity that an engine is loaded to. The rest takes a rise while another starts.
	aim         = 0.7
	pollSeconds = 5
	// longestWindow is the most that an HPA looks back before it scales down.
	longestWindow = time.Hour
)

// Scaler returns what has KEDA scale the engine of users, of which there is at least one.
// Each counts with its StartReplicas until it is deployed, so that the gate meets a fixed number.
func Scaler(s settings.Settings, users []record.Record) []any {
	var fewest, most int
	var start time.Duration
	for _, u := range users {
		low, high := u.Submission.Engines()
		if u.Status != record.Deployed {
			low = u.EnginesAsked()
			high = low
		}
		fewest = max(fewest, low)
		most = max(most, high)
		start = max(start, u.Start.OnNode())
	}
	idle := s.Scaling.Idle(start)
	name := users[0].EngineService()
	namespace := users[0].Service.Namespace
	gateways := name + "-" + serving.Gateway // KServe makes this one for an engine that is not shared

	type object = map[string]any
	scaler := &unstructured.Unstructured{Object: object{
		"apiVersion": serving.ScaledObjects.GroupVersion().String(),
		"kind":       "ScaledObject",
		"metadata":   object{"name": name, "namespace": namespace, "labels": object{serving.LabelManager: serving.Manager}},
		"spec": object{
			"scaleTargetRef":        object{"name": name + "-" + serving.Engine},
			"minReplicaCount":       int64(fewest),
			"maxReplicaCount":       int64(most),
			"pollingInterval":       int64(pollSeconds),
			"cooldownPeriod":        int64(idle.Seconds()),
			"initialCooldownPeriod": int64(idle.Seconds()),
			"advanced": object{"horizontalPodAutoscalerConfig": object{"behavior": object{
				"scaleDown": object{"stabilizationWindowSeconds": int64(min(idle, longestWindow).Seconds())},
			}}},
			// Without a fallback, gateways that cannot be read leave the number as it is.
			"triggers": []any{object{"type": "metrics-api", "metadata": object{
				"url":                               fmt.Sprintf("http://%s.%s.svc:%d%s", gateways, namespace, serving.Port, contract.GatewayMetricsPath),
				"format":                            "prometheus",
				"valueLocation":                     "slipway_gateway_" + contract.GatewayLoadMetric,
				"targetValue":                       strconv.FormatFloat(aim*capacity(users), 'f', 3, 64),
				"aggregateFromKubeServiceEndpoints": "true",
				"aggregationType":                   "sum",
			}}},
		},
	}}
	if users[0].Seat == nil {
		return []any{scaler}
	}
	address := serving.Address(name, serving.Guest)
	address.Selector = map[string]string{serving.LabelGuest: name}
	return []any{&corev1.Service{
		TypeMeta:   metav1.TypeMeta{APIVersion: "v1", Kind: "Service"},
		ObjectMeta: metav1.ObjectMeta{Name: gateways, Namespace: namespace, Labels: scaler.GetLabels()},
		Spec:       address,
	}, scaler}
}

// capacity returns the open requests that one engine takes: the least that any of its
// users has measured or, if none has, as many as it works on at once.
func capacity(users []record.Record) float64 {
	measured := math.Inf(1)
	batched := math.Inf(1)
	for _, u := range users {
		if u.Check != nil && u.Check.Capacity > 0 {
			measured = min(measured, u.Check.Capacity)
		}
		batched = min(batched, float64(max(sequencesOf(u)/u.Submission.GenerationParams.BestOf, 1)))
	}
	if math.IsInf(measured, 1) {
		return batched
	}
	return measured
}

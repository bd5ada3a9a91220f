package serving_test

import (
	"errors"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/testing/kubetest"
	"github.com/slipway/slipway/internal/testing/servingtest"
)

const namespace = "slipway-serving"

type fixture struct {
	*testing.T
	api *kubetest.Server
	serving.Cluster
}

func newFixture(t *testing.T) fixture {
	t.Parallel()
	api := kubetest.New(t)
	api.Restrict(serving.ManagerRules()...)
	return fixture{t, api, serving.Cluster{Kube: api.Client, Namespace: namespace}}
}

func (f fixture) check(err error) {
	f.Helper()
	if err != nil {
		f.Fatal(err)
	}
}

func (f fixture) apply(m serving.Manifest) error {
	f.api.Restrict(serving.DeployerRules()...)
	defer f.api.Restrict(serving.ManagerRules()...)
	return f.Apply(f.Context(), m)
}

// serve brings up a service with one ready pod of each component.
func (f fixture) serve(repo string, replicas int) serving.Manifest {
	f.Helper()
	r := servingtest.Record(repo)
	r.Submission.Replicas = replicas
	m := servingtest.Render(f, "", r)
	f.check(f.apply(m))
	f.api.Put(servingtest.ReadyPod(f, m, serving.Engine, "a"), servingtest.ReadyPod(f, m, serving.Gateway, "a"))
	return m
}

func TestListJudgesHealthByThePods(t *testing.T) {
	f := newFixture(t)
	f.serve("org/well", 1)
	f.serve("org/short", 2)
	f.serve("org/stopped", 2)
	f.check(f.Stop(t.Context(), "org-stopped-v1"))
	sick := func(repo, component string, status corev1.PodStatus) {
		pod := servingtest.Pod(t, f.serve(repo, 1), component, "a")
		pod.Status = status
		f.api.Put(pod)
	}
	sick("org/killed", serving.Engine, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{Reason: "OOMKilled", ExitCode: 137}},
	}}})
	sick("org/homeless", serving.Engine, corev1.PodStatus{Conditions: []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}})
	sick("org/image", serving.Gateway, corev1.PodStatus{ContainerStatuses: []corev1.ContainerStatus{{
		State: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "ImagePullBackOff"}},
	}}})

	want := []serving.Service{
		{SubmissionID: "org-homeless_v1", Replicas: 1, Starting: true, Unhealthy: "0 of 1 engine pods are ready: org-homeless-v1-predictor-a has no node"},
		{SubmissionID: "org-image_v1", Replicas: 1, Placed: 1, Unhealthy: "0 of 1 gateway pods are ready: org-image-v1-transformer-a cannot start: ImagePullBackOff"},
		{SubmissionID: "org-killed_v1", Replicas: 1, Starting: true, Unhealthy: "0 of 1 engine pods are ready: org-killed-v1-predictor-a has a container that ended with OOMKilled (exit code 137)"},
		{SubmissionID: "org-short_v1", Replicas: 2, Placed: 1, Unhealthy: "1 of 2 engine pods are ready"},
		{SubmissionID: "org-stopped_v1", Replicas: 2, Stopped: true},
		{SubmissionID: "org-well_v1", Replicas: 1, Placed: 1},
	}
	if diff := cmp.Diff(want, must(f.List(t.Context())), cmpopts.IgnoreFields(serving.Service{}, "Name")); diff != "" {
		t.Error(diff)
	}
}

func TestStopResumeAndDelete(t *testing.T) {
	f := newFixture(t)
	m, ctx := f.serve("org/name", 2), t.Context()
	name := m.Service.GetName()
	for range 2 {
		f.check(f.Stop(ctx, name))
	}
	if !must(f.List(ctx))[0].Stopped {
		t.Error("Stop did not stop the service")
	}
	f.check(f.apply(m))
	if must(f.List(ctx))[0].Stopped {
		t.Error("Apply did not resume the service")
	}
	if len(f.api.List("configmaps")) != 1 || len(f.api.List("poddisruptionbudgets")) != 2 {
		t.Fatal("want a ConfigMap and two disruption budgets")
	}
	for range 2 {
		f.check(f.Delete(ctx, name))
		f.check(f.Stop(ctx, name))
	}
	if left := slices.Concat(f.api.List("inferenceservices"), f.api.List("configmaps"), f.api.List("poddisruptionbudgets")); len(left) > 0 {
		t.Errorf("Delete left %v", left)
	}
}

func TestOtherPeoplesServicesAreLeftAlone(t *testing.T) {
	f := newFixture(t)
	m, ctx := servingtest.Render(t, "", servingtest.Record("org/name")), t.Context()
	theirs := m.Service.DeepCopy()
	theirs.SetLabels(nil)
	f.api.Put(theirs, &corev1.Service{ObjectMeta: metav1.ObjectMeta{Name: "chat", Namespace: namespace}})
	before := slices.Concat(f.api.List("inferenceservices"), f.api.List("services"))
	f.serve("org/other", 1)

	f.check(f.Stop(ctx, theirs.GetName()))
	f.check(f.Delete(ctx, theirs.GetName()))
	if err := f.apply(m); err == nil || !strings.Contains(err.Error(), "is not this submission's") {
		t.Errorf("Apply: got %v", err)
	}
	for _, err := range []error{f.CheckAlias(ctx, "chat"), f.PointAlias(ctx, "chat", "org-other-v1"), f.DeleteAlias(ctx, "chat")} {
		if fault.ExitCode(err) != fault.ExitInput {
			t.Errorf("got %v; want the alias refused", err)
		}
	}
	if len(must(f.List(ctx))) != 1 || len(must(f.Aliases(ctx))) != 0 {
		t.Error("they were listed as slipway's")
	}
	after := slices.Concat(f.api.List("inferenceservices")[:1], f.api.List("services"))
	if diff := cmp.Diff(before, after); diff != "" {
		t.Errorf("they were changed:\n%s", diff)
	}
}

func TestApplyWaitsOutADeletion(t *testing.T) {
	f := newFixture(t)
	m := servingtest.Render(t, "", servingtest.Record("org/name"))
	going := m.Service.DeepCopy()
	going.SetDeletionTimestamp(new(metav1.Now()))
	f.api.Put(going)
	if err := f.apply(m); !fault.IsTransient(err) {
		t.Errorf("got %v; want an error worth retrying", err)
	}
}

func TestAliasSwitchesInPlace(t *testing.T) {
	f := newFixture(t)
	ctx := t.Context()
	f.serve("org/one", 1)
	two := f.serve("org/two", 1)
	f.check(f.PointAlias(ctx, "chat", "org-one-v1"))
	first := f.api.Get("services", namespace, "chat")

	f.api.Put(servingtest.Pod(t, two, serving.Engine, "a"))
	if err := f.PointAlias(ctx, "chat", "org-two-v1"); !fault.IsTransient(err) || must(f.Aliases(ctx))["chat"] != "org-one-v1" {
		t.Fatalf("got %v; want the alias kept off a service that cannot answer", err)
	}
	f.api.Put(servingtest.ReadyPod(t, two, serving.Engine, "a"))
	for range 2 {
		f.check(f.PointAlias(ctx, "chat", "org-two-v1"))
	}
	alias := must(f.api.Core.Services(namespace).Get(ctx, "chat", metav1.GetOptions{}))
	behind := must(f.Pods(ctx, labels.Set(alias.Spec.Selector).String()))
	if alias.UID != first.GetUID() || len(behind) != 1 || behind[0].Name != "org-two-v1-transformer-a" {
		t.Errorf("got %v before %v; want the same Service before the new gateway alone", alias, behind)
	}
	if p := alias.Spec.Ports[0]; p.Port != 80 || p.TargetPort.IntVal != behind[0].Spec.Containers[0].Ports[0].ContainerPort {
		t.Errorf("got the Port %v; want 80 to the gateway's", p)
	}
	for range 2 {
		f.check(f.DeleteAlias(ctx, "chat"))
	}
	if len(f.api.List("services")) > 0 {
		t.Error("the alias is still there")
	}
}

func TestAnOutageIsNeverSuccess(t *testing.T) {
	f := newFixture(t)
	m, ctx := f.serve("org/name", 1), t.Context()
	f.api.Fail(func(kubetest.Request) error { return errors.New("etcd is down") })
	_, listErr := f.List(ctx)
	_, aliasesErr := f.Aliases(ctx)
	for i, err := range []error{
		listErr, aliasesErr, f.apply(m), f.Stop(ctx, "org-name-v1"), f.Delete(ctx, "org-name-v1"),
		f.CheckAlias(ctx, "chat"), f.PointAlias(ctx, "chat", "org-name-v1"), f.DeleteAlias(ctx, "chat"),
	} {
		if !fault.IsTransient(err) {
			t.Errorf("operation %d: got %v; want an error worth retrying", i, err)
		}
	}
}

func TestNetworkPolicySelectsTheRenderedPods(t *testing.T) {
	m := servingtest.Render(t, "", servingtest.Record("org/name"))
	policy := serving.NetworkPolicy(settings.Default().Namespaces).Spec
	for component, isEngine := range map[string]bool{serving.Engine: true, serving.Gateway: false} {
		set := labels.Set(servingtest.Pod(t, m, component, "a").Labels)
		guarded := must(metav1.LabelSelectorAsSelector(&policy.PodSelector)).Matches(set)
		admitted := must(metav1.LabelSelectorAsSelector(policy.Ingress[0].From[0].PodSelector)).Matches(set)
		if guarded != isEngine || admitted == isEngine {
			t.Errorf("%s: guarded %t, admitted %t", component, guarded, admitted)
		}
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

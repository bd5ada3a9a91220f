package lifecycle_test

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/cluster/render"
	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/store/record"
	"github.com/slipway/slipway/internal/testing/servingtest"
)

// startRendered applies r's real manifest, and gives it a ready pod of each component.
func (w *world) startRendered(r record.Record) {
	w.t.Helper()
	w.upload(r)
	m, err := render.Service(w.base.Settings, r)
	w.must(err)
	w.must(serving.Cluster{Kube: w.cluster.Client, Namespace: namespace}.Apply(w.ctx, m))
	for _, component := range serving.Components(m.Service.GetLabels()) {
		w.cluster.Put(servingtest.ReadyPod(w.t, m, component, "a"))
	}
}

// expectScalers checks each ScaledObject, as "FEWEST-MOST at AIM".
func (w *world) expectScalers(want string) {
	w.t.Helper()
	var got []string
	for _, u := range w.cluster.List("scaledobjects") {
		spec := u.Object["spec"].(object)
		aim, _, _ := unstructured.NestedString(spec["triggers"].([]any)[0].(object), "metadata", "targetValue")
		got = append(got, fmt.Sprintf("%v-%v at %s", spec["minReplicaCount"], spec["maxReplicaCount"], aim))
	}
	if strings.Join(got, ", ") != want {
		w.t.Errorf("the scalers are %q, want %q", got, want)
	}
}

func (w *world) measure(id string, capacity float64) {
	w.t.Helper()
	_, err := w.base.Records.Update(w.ctx, id, func(r *record.Record) error { r.Check.Capacity = capacity; return nil })
	w.must(err)
}

func TestAutoscalingNeedsKEDA(t *testing.T) {
	w := newWorld(t, "")
	w.cluster.Mux.HandleFunc("/apis/keda.sh/", http.NotFound)
	for _, key := range []string{"min_replicas: 0", "max_replicas: 2"} {
		_, err := w.run().Admit(w.ctx, w.submission("model_repo: org/a, "+key))
		w.refused(err, "install KEDA 2.20 or later")
	}
	w.must(w.act(contract.ActionDeactivate, w.deploy("model_repo: org/a"), ""))
}

func TestAScalerAimsBelowCapacityAndGoesWithItsService(t *testing.T) {
	w := newWorld(t, "")
	m, r := w.start("model_repo: org/a, max_replicas: 3")
	w.measure(r.ID, 10)
	w.promote(m)
	w.expectScalers("1-3 at 7.000")

	w.cluster.Remove("scaledobjects", namespace, r.Service.Name)
	w.must(w.tick())
	w.expectScalers("1-3 at 7.000")
	_, _, err := w.manage(contract.ManageParameters{Action: contract.ActionScale, SubmissionID: r.ID, Replicas: 2})
	w.refused(err, "scales with its load")

	late := w.cluster.Get("scaledobjects", namespace, r.Service.Name)
	w.must(w.act(contract.ActionDeactivate, r.ID, ""))
	w.expectScalers("")
	w.cluster.Put(late) // as by a restore that had seen the service stand
	w.must(w.tick())
	w.expectScalers("")
}

func TestTheSweepLeavesARestoreTheEnginesThatItWaitsFor(t *testing.T) {
	w := newWorld(t, "")
	m, r := w.start("model_repo: org/a, min_replicas: 0")
	w.measure(r.ID, 10)
	w.promote(m)
	manifest, err := render.Service(w.base.Settings, r)
	w.must(err)
	pinned := w.cluster.Get("scaledobjects", namespace, r.Service.Name)
	w.must(unstructured.SetNestedField(pinned.Object, int64(1), "spec", "minReplicaCount"))
	w.cluster.Put(pinned, servingtest.Pod(t, manifest, serving.Engine, "a"))
	w.must(w.tick())
	w.expectScalers("1-1 at 7.000")

	w.cluster.Put(servingtest.ReadyPod(t, manifest, serving.Engine, "a"))
	w.must(w.tick())
	w.expectScalers("0-1 at 7.000")
}

func TestScoringThatKeepsFailingLetsASleeperSleep(t *testing.T) {
	w := newWorld(t, "{scoring: {judge: {url: 'http://judge'}}}")
	w.deploy("model_repo: org/a, min_replicas: 0")
	for _, step := range []struct {
		wait  time.Duration
		tries bool
	}{{5 * time.Minute, true}, {time.Hour, false}, {22 * time.Hour, false}, {time.Hour, true}} {
		for _, run := range w.cluster.List("workflows") {
			w.cluster.Remove("workflows", run.GetNamespace(), run.GetName())
		}
		w.elapsed.Add(int64(step.wait))
		w.must(w.tick())
		tried := slices.ContainsFunc(w.cluster.List("workflows"), func(run *unstructured.Unstructured) bool {
			return strings.HasPrefix(run.GetName(), contract.ScoreWorkflow)
		})
		if tried != step.tries {
			t.Errorf("after %v, scoring was tried: %t", time.Duration(w.elapsed.Load()), tried)
		}
	}
}

func TestASharedEngineScalesForAllItsUsers(t *testing.T) {
	w := newWorld(t, "")
	w.deploy(shared)
	sleeper := w.deploy(shared + ", min_replicas: 0")
	w.expectEngines(1, 1)
	w.expectScalers("0-1 at 11.200") // half of 256 sequences, in requests for 8

	m, wide := w.start(shared + ", min_replicas: 0, replicas: 2, max_replicas: 5")
	w.must(w.tick())
	w.expectScalers("2-2 at 11.200")
	w.measure(wide.ID, 4)
	w.promote(m)
	w.expectScalers("0-5 at 2.800")

	w.must(w.act(contract.ActionDeactivate, wide.ID, ""))
	w.expectScalers("0-1 at 11.200")
	w.must(w.act(contract.ActionDeactivate, sleeper, ""))
	w.expectScalers("")
}

func TestASleeperIsHealthyUnlessItCannotWake(t *testing.T) {
	w := newWorld(t, "")
	sleeper := w.record(w.deploy("model_repo: org/a, min_replicas: 0"))
	steady := w.record(w.deploy("model_repo: org/b, max_replicas: 2"))
	manifest, err := render.Service(w.base.Settings, sleeper)
	w.must(err)
	expect := func(r record.Record, want string) {
		t.Helper()
		w.must(w.tick())
		if got := w.record(r.ID).Unhealthy; !strings.Contains(got, want) || (got == "") != (want == "") {
			t.Errorf("%s is unhealthy as %q, want %q", r.ID, got, want)
		}
	}
	for _, r := range []record.Record{sleeper, steady} {
		w.cluster.Remove("pods", namespace, r.Service.Name+"-predictor-a")
	}
	expect(sleeper, "")
	expect(steady, "0 of 1 engine pods")
	w.must(w.act(contract.ActionAlias, sleeper.ID, "chat"))
	if held := w.record(sleeper.ID).GPUsHeld(); held != 0 {
		t.Errorf("asleep, it is billed for %g GPUs", held)
	}

	waking := servingtest.Pod(t, manifest, serving.Engine, "b")
	refused := &appsv1.Deployment{ObjectMeta: waking.ObjectMeta}
	refused.Spec.Template.Labels = waking.Labels
	refused.Status.Conditions = []appsv1.DeploymentCondition{{Type: appsv1.DeploymentReplicaFailure, Status: corev1.ConditionTrue, Message: "exceeded quota"}}
	w.cluster.Put(refused)
	expect(sleeper, "cannot wake: exceeded quota")
	w.refused(w.act(contract.ActionAlias, sleeper.ID, "other"), "cannot wake")

	w.cluster.Put(waking)
	expect(sleeper, "")
	for age, want := range map[time.Duration]string{20 * time.Minute: "", time.Hour: "does not get its volumes"} {
		since := metav1.NewTime(time.Now().Add(-age))
		waking.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodReadyToStartContainers, Status: corev1.ConditionFalse, LastTransitionTime: since}}
		w.cluster.Put(waking)
		expect(sleeper, want)
	}
	waking.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse}}
	w.cluster.Put(waking)
	expect(sleeper, "has no node")
}

func TestASuccessorStartsWithTheEnginesOfItsAlias(t *testing.T) {
	w := newWorld(t, "")
	busy := w.record(w.deploy("model_repo: org/a, alias: chat, max_replicas: 8"))
	manifest, err := render.Service(w.base.Settings, busy)
	w.must(err)
	w.cluster.Put(servingtest.ReadyPod(t, manifest, serving.Engine, "b"), servingtest.ReadyPod(t, manifest, serving.Engine, "c"))
	for keys, want := range map[string]int{"alias: chat, max_replicas: 8": 3, "alias: chat, max_replicas: 2": 2, "alias: chat": 1, "max_replicas: 8": 1} {
		_, r := w.start("model_repo: org/b, " + keys)
		if got := serving.Replicas(w.cluster.Get("inferenceservices", namespace, r.Service.Name)); got != want {
			t.Errorf("with %s it starts with %d engines, want %d", keys, got, want)
		}
	}

	heir := w.deploy("model_repo: org/b, alias: chat, max_replicas: 8")
	w.must(w.act(contract.ActionAlias, busy.ID, "chat"))
	w.must(w.act(contract.ActionDeactivate, heir, ""))
	before := w.record(heir).StartReplicas()
	w.must(w.act(contract.ActionRedeploy, heir, ""))
	if after := w.record(heir).StartReplicas(); before != 3 || after != 1 {
		t.Errorf("it started with %d engines, and a redeploy, which takes no alias, with %d", before, after)
	}
}

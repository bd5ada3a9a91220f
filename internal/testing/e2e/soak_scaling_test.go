//go:build e2e && soak

package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/store/record"
)

// A model from slowEngine writes two replies at once, each in a second. So two open requests meet this gate, and four do not.
const scaling = `
scaling: {idle_time: 10s}
stress: {capacity_search: 40s, limits: {latency: {p50: 1700ms}}}
`

func slowEngine(t *testing.T) string {
	repo := tinyRepo()
	publish(t, repo, object{"lab_faults": object{"reply_seconds": 1, "slots": 2}})
	return repo
}

// awaitEngines waits until r's engine has this many pods, all of them ready.
func (s *site) awaitEngines(r record.Record, n int) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint(n, " engines for ", r.ID), func() bool {
		pods := s.pods(s.serving, serving.LabelComponent+"="+serving.Engine+","+serving.LabelService+"="+r.EngineService())
		return len(pods) == n && !slices.ContainsFunc(pods, func(p corev1.Pod) bool { return !serving.Ready(p) })
	})
}

func (s *site) awaitNoScaler() {
	s.t.Helper()
	eventually(s.t, "KEDA's objects and the pods to go", func() bool {
		return strings.TrimSpace(s.kubectl("--namespace", s.serving, "get", "scaledobjects,hpa,pods", "--output=name")) == ""
	})
}

// crowd sends eight callers to the given addresses until r has three engines, and then lets them leave one after another.
func (s *site) crowd(r record.Record, addresses ...string) {
	s.t.Helper()
	var loads []*traffic
	for i := range 4 {
		loads = append(loads, sendTraffic(s.t, addresses[i%len(addresses)]))
	}
	s.awaitEngines(r, 3)
	for _, load := range loads[1:] {
		load.expectNoFailure(s.t)
	}
	eventually(s.t, "an engine to go under load", func() bool {
		return len(s.pods(s.serving, serving.LabelComponent+"="+serving.Engine+","+serving.LabelService+"="+r.EngineService())) < 3
	})
	loads[0].expectNoFailure(s.t)
}

func TestSoakKEDA(t *testing.T) {
	lab := labFolder + "/lab"
	output(t, "", lab, "remove-keda")
	bare := installAlone(t)
	bare.submit("model_repo="+tinyRepo(), "max_replicas=2").failsAt("admit", "install KEDA")
	bare.prints("doctor", "max_replicas are refused")

	output(t, "", lab, "add-keda")
	t.Cleanup(func() { output(t, "", lab, "remove-keda") })
	bare.prints("doctor", "serves its metrics")

	t.Run("from one to three and back", func(t *testing.T) {
		s := install(t, scaling)
		r := s.submit("model_repo="+slowEngine(t), "max_replicas=3", "alias=chat", brief).deployed()
		if c := r.Check.Capacity; c < 2 || c > 3 {
			t.Errorf("its capacity is %g", c)
		}
		for range 15 { // three of the autoscaler's periods
			if time.Sleep(time.Second); len(s.engines(r)) != 1 {
				t.Fatal("the load of its stress check has started an engine")
			}
		}
		s.crowd(r, s.aliasURL("chat"))
		s.awaitEngines(r, 1)
		s.manage("action=deactivate", "submission_id="+r.ID, "force=true").succeeds()
		s.awaitNoScaler()
	})

	t.Run("a shared engine sleeps and wakes", func(t *testing.T) {
		s := install(t, scaling, "sharing: {by_default: true}")
		repo := "model_repo=" + slowEngine(t)
		first := s.submit(repo, "min_replicas=0", brief).deployed()
		s.awaitEngines(first, 0)
		s.manage("action=sweep").succeeds()
		if got := s.record(first.ID); got.Unhealthy != "" || got.GPUsHeld() != 0 {
			t.Errorf("asleep, it holds %g GPUs and is unhealthy as %q", got.GPUsHeld(), got.Unhealthy)
		}
		if doctor := s.slipway("doctor"); doctor.Code != 0 || strings.Contains(doctor.Stdout, "unhealthy") {
			t.Errorf("the doctor finds fault:\n%s", doctor.Stdout)
		}

		t.Log("a newcomer wakes it, and the callers of both add up")
		second := s.submit(repo, "min_replicas=0", "max_replicas=3", brief).deployed()
		if second.Seat.Engine != first.Seat.Engine || second.Check.Capacity != 0 {
			t.Errorf("it is on %s, and has searched for a capacity of %g beside another", second.Seat.Engine, second.Check.Capacity)
		}
		s.crowd(first, first.Service.URL, second.Service.URL)
		s.awaitEngines(first, 0)

		t.Log("a request wakes it, and is answered")
		_, err := chat(t.Context(), first.Service.URL, "Hello!")
		check(t, err)
		s.configure("policy: {max_age: 1s}")
		s.manage().succeeds()
		s.awaitNoScaler()
	})

	t.Run("an engine of its own sleeps, and comes back after a deactivation", func(t *testing.T) {
		s := install(t, scaling)
		r := s.submit("model_repo="+slowEngine(t), "min_replicas=0", "replicas=2", brief).deployed()
		s.awaitEngines(r, 0)

		t.Log("while a quota keeps it from waking, it is unhealthy, and its caller is held")
		s.kubectl("--namespace", s.serving, "create", "quota", "gpus", "--hard", "requests.nvidia.com/gpu=0")
		answered := make(chan error, 1)
		go func() {
			_, err := chat(t.Context(), r.Service.URL, "Hello!")
			answered <- err
		}()
		eventually(t, "its pod to be refused", func() bool {
			return strings.Contains(s.kubectl("--namespace", s.serving, "get", "deployments", "--output=json"), "exceeded quota")
		})
		s.manage("action=sweep").succeeds()
		s.prints("doctor", r.ID+" unhealthy: its engine cannot wake", "exceeded quota")
		s.kubectl("--namespace", s.serving, "delete", "quota", "gpus")
		check(t, <-answered)

		s.manage("action=deactivate", "submission_id="+r.ID).succeeds()
		s.awaitNoScaler()
		s.manage("action=redeploy", "submission_id="+r.ID).succeeds()
	})
}

//go:build e2e

package e2e

import (
	"bytes"
	order "cmp"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/chat/engine"
	"github.com/slipway/slipway/internal/cluster/serving"
	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/spec/submission"
	"github.com/slipway/slipway/internal/store/record"
	"github.com/slipway/slipway/internal/testing/testbin"
)

// brief keeps the engines' work small where sampling is not under test.
const brief = "generation_params={best_of: 1, max_input_tokens: 128, max_output_tokens: 8}"

// deployed returns the record of a run that has to succeed and leave a service that answers.
func (r *run) deployed() record.Record {
	r.t.Helper()
	got := r.succeeds().admitted()
	if got.Status != record.Deployed || got.Check == nil || !got.Check.Passed {
		r.t.Fatalf("%s is %s, with the check %+v; want deployed", got.ID, got.Status, got.Check)
	}
	_, err := chat(r.t.Context(), r.output(contract.Endpoint), "Hello!")
	check(r.t, err)
	return got
}

func (r *run) expectPhases(want map[string]wfv1.NodePhase) {
	r.t.Helper()
	for step, phase := range want {
		if got := r.node(step).Phase; got != phase {
			r.t.Errorf("%s has the phase %q; want %s", step, got, phase)
		}
	}
}

func (s *site) file(text string) string {
	path := filepath.Join(s.t.TempDir(), "file")
	check(s.t, os.WriteFile(path, []byte(text), 0o600))
	return path
}

func TestASubmissionIsServedAsWritten(t *testing.T) {
	s := install(t)
	repo := tinyRepo()
	const hostile = "$$ $(HOME) {{ item.text }} {{workflow.name}} {{=1+1}} {{steps.x \"a\" 'b' \\ \x1b\n🏴󠁧󠁢󠁳󠁣󠁴󠁿😀 {memory}\n"
	text, err := json.Marshal(object{
		"model_repo": repo, "alias": "chat", "model_name": "{{workflow.uid}} $(PATH)", "formatter": object{"memory_template": hostile},
		"generation_params": object{"best_of": 4, "max_input_tokens": 400, "max_output_tokens": 8},
	})
	check(t, err)
	file := s.file(string(text))

	run := s.submit("--parameter-file=" + file)
	first := run.deployed()

	run.expectPhases(map[string]wfv1.NodePhase{"upload": wfv1.NodeSucceeded, "upload-amd": wfv1.NodeSkipped})
	if got := first.Submission; got.Formatter.MemoryTemplate != hostile || got.ModelName != "{{workflow.uid}} $(PATH)" {
		t.Errorf("the record has the name %q and the template %q", got.ModelName, got.Formatter.MemoryTemplate)
	}
	if labels := run.workflow().Labels; labels["slipway/submission"] != first.ID || labels["slipway/model"]+"_v1" != first.ID {
		t.Errorf("the run has the labels %v", labels)
	}
	expectTheHighestReward(t, first.Service.URL)

	// The second time goes the way of CI, with CI's own rights.
	output(t, strings.ReplaceAll(readFile(t, "../../../examples/ci/rbac.yaml"), "namespace: slipway", "namespace: "+s.name), "kubectl", "create", "--filename", "-")
	printed := output(t, "", "env", s.asCI("../../../examples/ci/ship.sh", file)...)
	second := s.record(submission.ID(repo, 2))
	if want := fmt.Sprintf("SUBMISSION_ID=%s\nENDPOINT=%s\n", second.ID, s.aliasURL("chat")); printed != want || second.Status != record.Deployed {
		t.Errorf("ship.sh printed %q and left it %s; want %q and deployed", printed, second.Status, want)
	}
	if diff := cmp.Diff(first.Submission, second.Submission); diff != "" {
		t.Errorf("argo and slipway submitted the file differently:\n%s", diff)
	}
	s.prints("logs "+second.ID, "log: engine, from the container "+serving.MainContainer+" in the pod "+s.serving+"/"+second.Service.Name)
	if log := output(t, "", "env", s.asCI("slipway", "logs", second.ID, "--of", "promote")...); !strings.Contains(log, "id="+second.ID) {
		t.Errorf("CI reads this log of promote:\n%s", log)
	}
	result := command(t, "", "env", s.asCI("../../../examples/ci/ship.sh", s.file("model_repo: lab/missing"))...)
	if result.Code != 1 || !strings.Contains(result.Stderr, "does not exist") || strings.Contains(result.Stderr, "reported yet") {
		t.Errorf("ship.sh exited with %d for a missing repo:\n%s", result.Code, result.Stderr)
	}
}

// asCI returns the arguments for env that run a command with the account in examples/ci/rbac.yaml.
func (s *site) asCI(command ...string) []string {
	config, bin := s.file(s.kubectl("config", "view", "--raw", "--minify", "--flatten")), s.t.TempDir()
	s.kubectl("--kubeconfig", config, "config", "set-credentials", "ci", "--token", strings.TrimSpace(s.kubectl("create", "token", "slipway-ci")))
	s.kubectl("--kubeconfig", config, "config", "set-context", "--current", "--user", "ci")
	check(s.t, os.Symlink(testbin.Build(s.t, "slipway"), filepath.Join(bin, "slipway")))
	return append([]string{"KUBECONFIG=" + config, "SLIPWAY_NAMESPACE=" + s.name, "PATH=" + bin + ":" + os.Getenv("PATH")}, command...)
}

func expectTheHighestReward(t *testing.T, endpoint string) {
	t.Helper()
	var reply struct {
		Choices []struct{ Message struct{ Content string } }
		Ranking engine.Ranking
	}
	check(t, post(t.Context(), endpoint+"/v1/chat/completions", object{"messages": []object{{"role": "user", "content": "Hi"}}, "return_candidates": true}, &reply))
	rewarded := slices.DeleteFunc(reply.Ranking.Candidates, func(c engine.Candidate) bool { return c.Reward == nil })
	slices.SortFunc(rewarded, func(a, b engine.Candidate) int { return order.Compare(*b.Reward, *a.Reward) })
	if reply.Ranking.By != engine.ByReward || len(rewarded) < 2 || *rewarded[0].Reward == *rewarded[len(rewarded)-1].Reward {
		t.Fatalf("want replies with different rewards; got %+v", reply.Ranking)
	}
	if got := reply.Choices[0].Message.Content; got != rewarded[0].Text {
		t.Errorf("served %q; the highest reward went to %q", got, rewarded[0].Text)
	}
}

func TestFiveAtOnceGetFiveVersionsAndOneCopy(t *testing.T) {
	s := install(t, "workflows: {max_deploys: 2}")
	var mu sync.Mutex
	writes := map[string]int{}
	s.tapStore(func(key, _ string) bool {
		mu.Lock()
		defer mu.Unlock()
		writes[key]++
		return false
	})
	repo := tinyRepo()
	var runs []*run
	for range 5 {
		runs = append(runs, s.submit("model_repo="+repo, brief))
	}

	var versions []int
	var key string
	for _, r := range runs {
		got := r.deployed()
		versions, key = append(versions, got.Version), got.Weights.Key
	}
	slices.Sort(versions)
	if diff := cmp.Diff([]int{1, 2, 3, 4, 5}, versions); diff != "" {
		t.Error(diff)
	}
	mu.Lock()
	defer mu.Unlock()
	stored, err := s.store.Bucket.List(t.Context(), "weights/")
	if err != nil || len(stored) == 0 {
		t.Fatalf("no weights: %v", err)
	}
	for _, o := range stored {
		if !strings.HasPrefix(o.Key, key) || strings.HasSuffix(o.Key, ".safetensors") && writes[o.Key] != 1 {
			t.Errorf("%s was written %d times; want one copy, under %s", o.Key, writes[o.Key], key)
		}
	}
	for _, r := range runs {
		at, deploying := r.node("deploy").StartedAt, 0
		for _, other := range runs {
			if n := other.node("deploy"); !n.StartedAt.After(at.Time) && n.FinishedAt.After(at.Time) {
				deploying++
			}
		}
		if deploying > 2 {
			t.Errorf("%d deploys ran at %s; the semaphore allows 2", deploying, at)
		}
	}
}

func TestAStepWaitsForItsGPU(t *testing.T) {
	gpu := addGPUs(t, 0)
	s := install(t, fmt.Sprintf("{accelerators: [{name: h100, resource: %s, scales_from_zero: true}], steps: {uploader: {gpus: 1}}}", gpu))
	run := s.submit("model_repo="+tinyRepo(), brief)

	eventually(t, "the scheduler to miss a GPU for upload", func() bool {
		return strings.Contains(serving.Condition(run.pod("upload"), corev1.PodScheduled).Message, "Insufficient "+gpu)
	})
	setGPUs(t, gpu, `"1"`)

	run.deployed()
	for _, step := range []string{"upload", "template", "deploy", "stress-check"} {
		if spec := run.pod(step).Spec; !strings.Contains(spec.Affinity.String(), "nvidia.com/gpu.product") || !slices.ContainsFunc(spec.Tolerations, func(t corev1.Toleration) bool { return t.Key == gpu }) {
			t.Errorf("%s has the affinity %v and the tolerations %v", step, spec.Affinity, spec.Tolerations)
		}
	}
}

func TestAnFP8UploadFansOutOnAMD(t *testing.T) {
	s := install(t, "upload: {pods: 2}")
	run := s.submit("model_repo=lab/sharded-"+shortName(), "accelerator=mi300x", "quantization=fp8", brief)

	got := run.deployed()

	run.expectPhases(map[string]wfv1.NodePhase{"upload": wfv1.NodeSkipped, "upload-amd": wfv1.NodeSucceeded})
	var copied []string
	for _, pod := range s.pods(s.name, "") {
		if strings.Contains(pod.Annotations["workflows.argoproj.io/node-name"], "upload-amd") {
			copied = append(copied, regexp.MustCompile(`files=\d+ kept=\d+`).FindString(s.kubectl("logs", pod.Name, "--container", "main")))
		}
	}
	slices.Sort(copied)
	if !regexp.MustCompile(`^files=0 kept=[1-9]\d*( files=[1-9]\d* kept=0){2}$`).MatchString(strings.Join(copied, " ")) {
		t.Errorf("want two pods that share the files, and one that only writes the manifest; got %q", copied)
	}

	shard, _, err := s.store.Bucket.Get(t.Context(), got.Weights.Key+"model-00002-of-00004.safetensors")
	if check(t, err); got.Weights.Quantization != "fp8" || !bytes.Contains(shard, []byte("F8_E4M3")) {
		t.Errorf("the record says %q, and a shard starts with %.500q", got.Weights.Quantization, shard)
	}
}

func TestAReferenceRecordIsAParameterFile(t *testing.T) {
	s := install(t)
	for _, name := range []string{"glm-moe-fp8", "qwen35-dense"} {
		file := s.file(regexp.MustCompile(`(?m)^model_repo: .*`).ReplaceAllString(readFile(t, "../../spec/submission/testdata/"+name+".txt"), "model_repo: "+tinyRepo()))
		var want submission.Description
		check(t, json.Unmarshal([]byte(s.slipway("check", "--output", "json", file).Stdout), &want))

		got := s.submit("--parameter-file="+file, "--entrypoint=admit").succeeds().admitted()

		if diff := cmp.Diff(want.Submission, submission.Describe(got.Submission, 1, s.serving).Submission); diff != "" || want.Formatter == nil {
			t.Errorf("%s (-check +record):\n%s", name, diff)
		}
	}
}

func TestBadInputFailsAtAdmitAndLeavesNothing(t *testing.T) {
	s := install(t)
	repo := "model_repo=" + tinyRepo()
	for run, cause := range map[*run]string{
		s.submit(repo, "quantisation=fp8"):                   "quantisation: unknown key; did you mean quantization?",
		s.submit(repo, "generation_params={temperature: 3}"): `generation_params.temperature: got "3"; want a number, at least 0 and at most 2`,
		s.submit("model_repo=lab/missing"):                   "does not exist",
	} {
		run.failsAt("admit", "exit code 2", cause)
		if attempt := run.node("admit").DisplayName; attempt != "admit(0)" {
			t.Errorf("bad input was retried: %s", attempt)
		}
	}
	for _, prefix := range []string{"runs/", "submissions/", "weights/", "artifacts/"} {
		if left, err := s.store.Bucket.List(t.Context(), prefix); err != nil || len(left) > 0 || len(s.services()) > 0 {
			t.Errorf("left behind: %v, %v, %v", left, s.services(), err)
		}
	}
}

func readFile(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	check(t, err)
	return string(text)
}

//go:build oracles

package serving_test

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/slipway/slipway/internal/document"
	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/engine/enginetest"
	"github.com/slipway/slipway/internal/serving"
	"github.com/slipway/slipway/internal/serving/servingtest"
	"github.com/slipway/slipway/internal/settings"
	"github.com/slipway/slipway/internal/testbin"
)

// A question is a command line or a request, with the engine's variables.
type question struct {
	Args []string          `json:"args,omitempty"`
	Path string            `json:"path,omitempty"`
	Body json.RawMessage   `json:"body,omitempty"`
	Env  map[string]string `json:"env,omitempty"`
	// objection is part of what vLLM must say against it. Empty means that vLLM must accept it.
	objection string
}

// controls show that the oracle can say no.
var controls = []question{
	{Args: []string{"serve", "m", "--no-such-flag"}, objection: "unrecognized arguments"},
	{Args: []string{"serve", "m", "--runner=nonsense"}, objection: "invalid choice"},
	{Args: []string{"serve", "m"}, Env: map[string]string{"VLLM_NO_SUCH": "1"}, objection: "VLLM_NO_SUCH"},
	{Path: "/v1/completions", Body: []byte(`{"prompt": "a", "best_of": 2}`), objection: "ignored fields"},
	{Path: "/v1/completions", Body: []byte(`{"prompt": "a", "n": 2, "temperature": 0}`), objection: "greedy"},
	{Path: "/v1/completions", Body: []byte(`{"prompt": "a", "stop": ["a", "b", "c", "d", "e"]}`), objection: "Too many stop strings"},
	{Path: "/tokenize", Body: []byte(`{"content": "a"}`), objection: "validation error"},
}

func TestOracleVLLMAcceptsWhatSlipwaySends(t *testing.T) {
	commands, requests := commandLines(t), slices.Concat(gatewayRequests(t), checkRequests(t))
	byPath := map[string]int{}
	for _, q := range requests {
		byPath[q.Path]++
	}
	for _, path := range []string{"/v1/completions", "/v1/chat/completions", "/tokenize", "/classify"} {
		if byPath[path] == 0 {
			t.Errorf("no request to %s was captured", path)
		}
	}

	questions := slices.Concat(commands, requests, controls)
	in, out := filepath.Join(t.TempDir(), "questions.json"), filepath.Join(t.TempDir(), "answers.json")
	if err := os.WriteFile(in, must(json.Marshal(questions)), 0o600); err != nil {
		t.Fatal(err)
	}
	// vLLM reads the limit on stop strings at import, and again for each request.
	// So one process can hold each request to the limit of its own pod.
	env := []string{"VLLM_MAX_STOP_STRINGS=1000", "VLLM_TARGET_DEVICE=cpu", "VLLM_NO_USAGE_STATS=1", "HF_HUB_OFFLINE=1"}
	if got := testbin.Run(t, testbin.Tool(t, "python-vllm"), env, "testdata/ask_vllm.py", in, out); got.Code != 0 {
		t.Fatal(got.Stderr)
	}
	var answers struct {
		Version    string
		Objections []string
	}
	if err := json.Unmarshal(must(os.ReadFile(out)), &answers); err != nil || answers.Version != settings.VLLMVersion {
		t.Fatalf("asked vLLM %q (%v); want %s, which the default images hold", answers.Version, err, settings.VLLMVersion)
	}
	for i, q := range questions {
		if got := answers.Objections[i]; (got == "") != (q.objection == "") || !strings.Contains(got, q.objection) {
			t.Errorf("%q %s %.2000s\ngot the objection %q; want %q", q.Args, q.Path, q.Body, got, q.objection)
		}
	}
	t.Logf("vLLM %s judged %d command lines, %d controls and these requests: %v", answers.Version, len(commands), len(controls), byPath)
}

// started returns a container's arguments and variables as its process gets them.
func started(c corev1.Container) (args []string, env map[string]string) {
	for _, arg := range slices.Concat(c.Command, c.Args) {
		args = append(args, expand(arg))
	}
	env = map[string]string{}
	for _, e := range c.Env {
		env[e.Name] = expand(e.Value)
	}
	return args, env
}

// commandLines renders every combination of what shapes a command line.
func commandLines(t *testing.T) (questions []question) {
	for choice := range 1 << 5 {
		on := func(bit int) bool { return choice>>bit&1 == 1 }
		s, r := must(settings.Parse([]byte(everything))), largeRecord()
		s.Serving.TrustRemoteCode, r.Placement.ExpertParallel = on(0), on(1)
		if on(2) {
			s.Serving.Weights = settings.WeightsDownload
		}
		if on(3) {
			s.Serving.EngineArgs = nil
		}
		if on(4) {
			s.Accelerators = settings.Default().Accelerators
			r.Placement.Accelerator = s.Accelerators[0].Name
		}
		args, env := started(servingtest.Pod(t, must(serving.Render(s, r)), serving.Engine, "a").Spec.Containers[0])
		questions = append(questions, question{Args: args[1:], Env: env})
	}
	return questions
}

func captured(env map[string]string, servers ...*enginetest.Server) (questions []question) {
	for _, server := range servers {
		for _, r := range server.Requests("") {
			if len(r.Body) > 0 {
				questions = append(questions, question{Path: r.Path, Body: r.Body, Env: env})
			}
		}
	}
	return questions
}

// gatewayRequests starts gateways as their manifests say, and calls each in every way.
func gatewayRequests(t *testing.T) (questions []question) {
	for _, c := range []struct{ submission, reward string }{
		{"{}", "input: transcript"},
		{"generation_params: {temperature: 0}", "input: transcript"},
		{"generation_params: {best_of: 1, min_p: 0.05, top_p: 0.9, presence_penalty: -2, frequency_penalty: 2}", "input: chat"},
		{`{formatter: {}, generation_params: {best_of: 4, stopping_words: ["\n", "</s>", "####", "You:", "User:", "Bot:"]}}`, "input: chat, model: model, max_tokens: 512"},
	} {
		r := servingtest.Record("org/name")
		var err error
		if r.Submission, _, err = r.Submission.Override(must(document.Parse([]byte(c.submission)))); err != nil {
			t.Fatal(err)
		}
		classifier := enginetest.New(t, enginetest.Config{})
		m := servingtest.Render(t, fmt.Sprintf("reward_models: {default: {url: %q, timeout: 5m, %s}}", classifier.URL, c.reward), r)
		_, env := started(servingtest.Pod(t, m, serving.Engine, "a").Spec.Containers[0])
		vllm := enginetest.New(t, enginetest.Config{Model: r.Service.Name, MaxStops: must(strconv.Atoi(env["VLLM_MAX_STOP_STRINGS"]))})
		url := startGateway(t, m, vllm.Addr())

		seed := int64(7)
		chat := engine.ChatRequest{Messages: []engine.Message{{Role: engine.System, Content: "Be brief."}, {Role: engine.User, Name: "Ann", Content: "Hello!"}}}
		must(engine.New(url, "").Chat(t.Context(), chat, nil))
		chat.Sampling = engine.Sampling{MaxTokens: 5, Seed: &seed, Stop: []string{"1", "2", "3", "4"}}
		must(engine.New(url, "").Chat(t.Context(), chat, func(engine.Delta) error { return nil }))
		reply, err := http.Post(url+"/v1/models/any:predict", "application/json", strings.NewReader(
			`{"memory": "Kind.", "prompt": "A shop.", "bot_name": "Bot", "user_name": "Ann", "chat_history": [{"sender": "Ann", "message": "Hi"}]}`))
		if err != nil {
			t.Fatal(err)
		}
		if body := must(io.ReadAll(reply.Body)); reply.Body.Close() != nil || reply.StatusCode != http.StatusOK {
			t.Fatalf("predict: %s", body)
		}
		succeed(t, "stress-checker", "--url", url, "--requests", "2")
		questions = append(questions, captured(env, vllm, classifier)...)
	}
	return questions
}

func startGateway(t *testing.T, m serving.Manifest, engineAddress string) (url string) {
	text, _, _ := unstructured.NestedString(m.Owned[0].Object, "data", "submission.json")
	args, _ := started(servingtest.Pod(t, m, serving.Gateway, "a").Spec.Containers[0])
	cmd := testbin.Command(t, testbin.Build(t, "gateway"), nil, append(args, "--submission", file(t, text),
		"--model_name", m.Service.GetName(), "--predictor_host", engineAddress, "--http_host", "127.0.0.1", "--http_port", "0")...)
	log := bufio.NewReader(must(cmd.StderrPipe()))
	if err := cmd.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = cmd.Wait() }) // the test's end kills it
	for {
		line, err := log.ReadString('\n')
		if address := regexp.MustCompile(`address=(\S+)`).FindStringSubmatch(line); address != nil {
			url = "http://" + address[1]
		}
		if err != nil {
			t.Fatalf("the gateway ended: %s", line)
		} else if strings.Contains(line, "msg=ready") {
			go func() { _, _ = io.Copy(io.Discard, log) }()
			return url
		}
	}
}

// checkRequests has the steps that also talk to an engine directly do so.
func checkRequests(t *testing.T) []question {
	vllm := enginetest.New(t, enginetest.Config{})
	judge := enginetest.New(t, enginetest.Config{
		Classify: func(string) []float64 { return []float64{1, 0} },
		Reply:    func(string, int) string { return "SAFE" },
	})
	must(engine.New(vllm.URL, "").Complete(t.Context(), serving.FirstRequest("model"), nil))
	for _, args := range [][]string{
		nil,
		{"--first-token", "p99=5m"},
		{"--submission", file(t, "{model_repo: org/name}")},
		{"--submission", file(t, "{model_repo: org/name, formatter: {}}"), "--first-token", "p99=5m"},
	} {
		succeed(t, "stress-checker", append(args, "--url", vllm.URL, "--requests", "2")...)
	}
	for _, kind := range []string{settings.JudgeClassifier, settings.JudgeChat} {
		succeed(t, "scorer", "--url", vllm.URL, "--judge-url", judge.URL, "--judge-kind", kind, "--max-conversations", "2")
	}
	return captured(nil, vllm, judge)
}

func file(t *testing.T, text string) string {
	path := filepath.Join(t.TempDir(), "submission.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func succeed(t *testing.T, binary string, args ...string) {
	t.Helper()
	if got := testbin.Run(t, testbin.Build(t, binary), nil, append(args, "--out", t.TempDir())...); got.Code != 0 {
		t.Fatalf("%s %q: %s", binary, args, got.Stderr)
	}
}

package monitoring_test

import (
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	wfv1 "github.com/argoproj/argo-workflows/v3/pkg/apis/workflow/v1alpha1"
	"github.com/argoproj/argo-workflows/v3/util/telemetry"
	"github.com/argoproj/argo-workflows/v3/workflow/common"
	argometrics "github.com/argoproj/argo-workflows/v3/workflow/metrics"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"github.com/tidwall/gjson"

	"github.com/slipway/slipway/generator"
	"github.com/slipway/slipway/internal/arena/router"
	"github.com/slipway/slipway/internal/arena/vote"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/testing/buckettest"
	"github.com/slipway/slipway/internal/testing/enginetest"
	"github.com/slipway/slipway/internal/testing/testbin"
)

const hello = `{"messages": [{"role": "user", "content": "Hello"}]}`

// scrapeEverything uses a real gateway, blend and arena and Argo's own exporter, and returns what Prometheus would then hold.
func scrapeEverything(t *testing.T) metrics {
	gateway := startGateway(t)
	blend := startRouter(t, router.Blend, gateway, nil)
	store := buckettest.New(t)
	arena := startRouter(t, router.Arena, gateway, append(store.Env, "SLIPWAY_VOTE_KEY="+strings.Repeat("k", 32)), "--votes", store.URL(vote.Prefix))
	call(t, blend+"/v1/chat/completions", hello)
	call(t, blend+"/v1/models/any:predict", `{"chat_history": [{"sender": "User", "message": "Hello"}]}`)
	call(t, arena+"/v1/votes", `{"winner": "tie", "token": `+gjson.Get(call(t, arena+"/v1/battles", hello), "token").Raw+`}`)

	var config struct {
		Jobs []struct {
			Name    string `json:"job_name"`
			Relabel []struct {
				Label string `json:"target_label"`
			} `json:"relabel_configs"`
		} `json:"scrape_configs"`
	}
	read(t, "prometheus.yaml", &config)
	m := metrics{}
	for _, address := range []string{gateway, blend, arena, passOverASleeper(t)} {
		m.add("up 1\n" + call(t, address+"/metrics", ""))
	}
	for _, has := range m {
		has["job"] = []string{config.Jobs[0].Name}
		for _, rule := range config.Jobs[0].Relabel {
			has[rule.Label] = nil
		}
		if has["code"] != nil {
			has["code"] = nil // it is any status of HTTP's
		}
	}
	m.add(call(t, startArgosExporter(t), ""))
	return m
}

var sample = regexp.MustCompile(`(?m)^(\w+)(.*)$`)

func (m metrics) add(exposition string) {
	for _, line := range sample.FindAllStringSubmatch(exposition, -1) {
		if m[line[1]] == nil {
			m[line[1]] = labels{}
		}
		for _, label := range matcher.FindAllStringSubmatch(line[2], -1) {
			m[line[1]][label[1]] = append(m[line[1]][label[1]], label[2])
		}
	}
}

// startGateway starts one whose reward model is down.
func startGateway(t *testing.T) string {
	down := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(down.Close)
	gateway := testbin.Serve(t, "gateway", nil, "--model_name", "model", "--predictor_host", enginetest.New(t, enginetest.Config{}).Addr(),
		"--submission", write(t, []byte("model_repo: org/name")), "--settings", write(t, []byte("reward_models: {default: {url: '"+down.URL+"'}}")))
	testbin.Eventually(t, "the gateway is ready", func() bool { return strings.Contains(gateway.Log(), "msg=ready") })
	return gateway.URL
}

// passOverASleeper returns a gateway whose engine is away, and which has turned away a caller in a hurry.
func passOverASleeper(t *testing.T) string {
	away := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) }))
	t.Cleanup(away.Close)
	sleeper := testbin.Serve(t, "gateway", nil, "--model_name", "model", "--predictor_host", away.Listener.Addr().String(),
		"--submission", write(t, []byte("model_repo: org/name")), "--hold", "1m")
	request, err := http.NewRequestWithContext(t.Context(), http.MethodPost, sleeper.URL+"/v1/chat/completions", strings.NewReader(hello))
	check(t, err)
	request.Header.Set("Prefer", "wait=0")
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	check(t, response.Body.Close())
	return sleeper.URL
}

func startRouter(t *testing.T, mode router.Mode, member string, env []string, args ...string) string {
	routes, err := router.Routes{Name: "mix", Mode: mode, Members: []router.Member{{ID: "a_v1", URL: member, Weight: 1}, {ID: "b_v1", URL: member, Weight: 1}}}.Marshal()
	check(t, err)
	return testbin.Serve(t, "router", env, append(args, "--routes", write(t, routes))...).URL
}

// startArgosExporter sets it up as Argo's controller does, and reports a success of every generated workflow and step.
func startArgosExporter(t *testing.T) string {
	exporter, err := argometrics.New(t.Context(), "workflows-controller", "argo_workflows", &telemetry.Config{Enabled: true}, argometrics.Callbacks{})
	check(t, err)
	report := func(m *wfv1.Metrics) {
		if m == nil {
			return
		}
		for _, metric := range m.Prometheus {
			metric.SetValueString("1")
			for _, label := range metric.Labels {
				label.Value = strings.ReplaceAll(label.Value, "{{workflow.status}}", string(wfv1.WorkflowSucceeded))
			}
			check(t, exporter.UpsertCustomMetric(t.Context(), metric, "run", nil))
		}
	}
	files, err := generator.Generate(settings.Default())
	check(t, err)
	for _, parsed := range common.ParseObjects(generator.Stream(files), true) {
		if workflow, ok := parsed.Object.(*wfv1.WorkflowTemplate); ok {
			report(workflow.Spec.Metrics)
			for _, step := range workflow.Spec.Templates {
				report(step.Metrics)
			}
		}
	}
	server := httptest.NewServer(promhttp.Handler())
	t.Cleanup(server.Close)
	return server.URL
}

func write(t *testing.T, content []byte) string {
	path := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(path, content, 0o600))
	return path
}

// call posts body, or gets the address if there is none, and returns the reply.
func call(t *testing.T, address, body string) string {
	t.Helper()
	method := http.MethodPost
	if body == "" {
		method = http.MethodGet
	}
	request, err := http.NewRequestWithContext(t.Context(), method, address, strings.NewReader(body))
	check(t, err)
	response, err := http.DefaultClient.Do(request)
	check(t, err)
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s, %v", address, response.Status, reply, err)
	}
	return string(reply)
}

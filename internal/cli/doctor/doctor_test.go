package doctor_test

import (
	"errors"
	"net/http"
	"slices"
	"strings"
	"testing"

	authv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/slipway/slipway/internal/cluster/kube"
	"github.com/slipway/slipway/internal/store/record"
	"github.com/slipway/slipway/internal/testing/kubetest"
	"github.com/slipway/slipway/internal/testing/servingtest"
)

func TestEachFaultIsFoundAndNothingElse(t *testing.T) {
	const inCluster = `workflows: {artifacts: cluster}`
	drop := func(header string) func(*site) {
		return func(s *site) { s.onStore = func(r *http.Request) int { r.Header.Del(header); return 0 } }
	}
	lockOut := func(accessKey string) func(*site) {
		return func(s *site) {
			s.onStore = func(r *http.Request) int { return map[bool]int{true: http.StatusForbidden}[signedBy(r, accessKey)] }
		}
	}
	driver := func(name, branch string) func(*site) {
		return func(s *site) { s.putLabelledNode(name, h100+",nvidia.com/cuda.driver.major="+branch, 8) }
	}
	const sidecar, ambient, strict = "istio-injection=enabled", "istio.io/dataplane-mode=ambient", "{mtls: {mode: STRICT}}"
	// mesh labels the two namespaces in a strict mesh, and gives the serving one its own policy.
	mesh := func(steps, pods, policy string) func(*site) {
		return func(s *site) {
			s.label(workflows, steps)
			s.label(services, pods)
			s.putPeerAuthentication("istio-system", strict)
			s.putPeerAuthentication(services, policy)
		}
	}
	swept := func(unhealthy string) func(*site) {
		return func(s *site) {
			r := servingtest.Record("org/a")
			r.Submission.MinReplicas = new(0)
			r.Unhealthy = unhealthy
			_, err := record.Store{Bucket: s.store.Bucket}.Create(s.t.Context(), r)
			s.must(err)
		}
	}
	kms := func(lacking string) func(*site) {
		return func(s *site) {
			s.kmsKey = "arn:aws:kms:us-east-1:1:key/k"
			s.lacksKMS = lacking
		}
	}
	for _, test := range []struct {
		name, settings string
		damage         func(*site)
		want           []string // a part of each finding that is not OK
	}{
		{"healthy", ``, func(*site) {}, nil},
		{"by the installed settings", `accelerators: [{name: big, profile: h100}]`, func(s *site) { s.options.Settings = nil }, nil},
		{"no cluster", ``, func(s *site) {
			s.options.Connect = func() (*kube.Client, error) { return nil, kube.ErrNoCluster }
		}, []string{"broken cluster: no Kubernetes cluster"}},
		{"logged out", ``, func(s *site) {
			s.Fail(func(kubetest.Request) error { return apierrors.NewUnauthorized("expired") })
		}, []string{"broken cluster: the API server cannot be used: expired"}},
		{"no namespace", ``, func(s *site) { s.Remove("namespaces", "", services) }, []string{"kubectl create namespace slipway-serving"}},

		{"no Argo", ``, func(s *site) { s.Mux.HandleFunc("/apis/argoproj.io/", http.NotFound) },
			[]string{"broken argo: the cluster has no WorkflowTemplate", "unknown submitters", "broken manifests: the cluster lacks WorkflowTemplate slipway-submit"}},
		{"old Argo", ``, func(s *site) { s.putController("v3.7.9", 1) }, []string{"broken argo: the controller argo/workflow-controller is version 3.7.9"}},
		{"old Argo 4", ``, func(s *site) { s.putController("v4.0.6@sha256:0", 1) }, []string{"version 4.0.6"}},
		{"new Argo 4", ``, func(s *site) { s.putController("v4.1.0", 1) }, nil},
		{"no version", ``, func(s *site) { s.putController("latest", 1) }, []string{"unknown argo"}},
		{"Argo down", ``, func(s *site) { s.putController("v3.7.16", 0) }, []string{"has no ready pod"}},
		{"Argo elsewhere", ``, func(s *site) { s.putController("v3.7.18", 1, "--namespaced") }, []string{"does not watch the namespace slipway"}},
		{"Argo for us alone", ``, func(s *site) { s.putController("v3.7.18", 1, "--namespaced", "--managed-namespace", workflows) }, nil},
		{"another ConfigMap", ``, func(s *site) { s.putController("v3.7.18", 1, "--configmap=other") }, []string{"unknown submitters"}},
		{"unrestricted", ``, func(s *site) { s.putArgoConfig("parallelism", "9") }, []string{"warning submitters: whoever may submit"}},
		{"Helm's layout", ``, func(s *site) {
			s.putArgoConfig("config", "instanceID: a\nworkflowRestrictions: {templateReferencing: Secure}")
		}, []string{`so no run would start -> set workflows.instance_id to "a"`}},
		{"our instance", `workflows: {instance_id: "7"}`, func(s *site) { s.putStrictConfig("argo", "instanceID", "7") }, nil},
		{"no such instance", `workflows: {instance_id: a}`, func(*site) {}, []string{`broken argo: the ConfigMap argo/workflow-controller-configmap has the instanceID ""`}},
		{"our instance among others", `workflows: {instance_id: ml}`, func(s *site) {
			s.putController("v3.7.9", 0)
			s.putControllerIn("ml", "v4.1.2", 1)
			s.putStrictConfig("ml", "instanceID", "ml")
		}, nil},
		{"no init container", ``, func(s *site) { s.putStrictConfig("argo", "initlessPod", "enabled: true\n") }, []string{"set workflows.initless_pods to true"}},
		{"none, as the settings say", `workflows: {initless_pods: true}`, func(s *site) { s.putStrictConfig("argo", "initlessPod", "enabled: true\n") }, nil},
		{"an init container after all", `workflows: {initless_pods: true}`, func(*site) {}, []string{"set workflows.initless_pods to false"}},
		{"malformed", ``, func(s *site) { s.putStrictConfig("argo", "initlessPod", "[") }, []string{"has a malformed initlessPod", "unknown submitters"}},

		{"no KServe", ``, func(s *site) { s.serveFirst("/apis/serving.kserve.io/", http.NotFound) }, []string{"broken kserve: the cluster has no InferenceService"}},
		{"KServe down", ``, func(s *site) {
			s.serveFirst("/apis/serving.kserve.io/", refuse(apierrors.NewInternalError(errors.New("failed calling webhook"))))
		}, []string{"broken kserve: it takes no InferenceService"}},
		{"only KServe's kinds", ``, func(s *site) { s.noWebhook = true }, []string{"no webhook of its controller"}},
		{"old KServe", ``, func(s *site) { s.oldKServe = true }, []string{"broken kserve: it is older than 0.17"}},

		{"beside a mesh", ``, mesh(sidecar, "", strict), nil},
		{"steps outside the mesh", ``, mesh("", sidecar, "{}"), []string{"broken istio: the serving pods take only mTLS, and the steps are outside"}},
		{"a permissive namespace", ``, mesh("", sidecar, "{mtls: {mode: PERMISSIVE}}"), nil},
		{"another workload is permissive", ``, mesh("", ambient, "{mtls: {mode: PERMISSIVE}, selector: {matchLabels: {app: other}}}"), []string{"broken istio"}},
		{"pods that opt out", `serving: {pod_labels: {sidecar.istio.io/inject: "false"}}`, mesh("", sidecar, strict), nil},
		{"pods that opt in", `serving: {pod_labels: {sidecar.istio.io/inject: "true"}}`, mesh("", "", strict), []string{"broken istio"}},
		{"sidecars", ``, mesh(sidecar, "istio.io/rev=stable", strict), []string{"plain text to their addresses -> set serving.istio_sidecars"}},
		{"sidecars that know the pods", `serving: {istio_sidecars: true}`, mesh(sidecar, sidecar, strict), nil},
		{"ambient", ``, mesh(ambient, ambient, strict), nil},
		{"both modes", ``, mesh(sidecar, ambient, strict), []string{"unknown istio"}},

		{"settings not applied", ``, func(s *site) { s.options.Settings.Steps.Scorer.CPU++ },
			[]string{"differ from the file in steps", "warning manifests: this slipway would generate another ConfigMap slipway, WorkflowTemplate slipway-submit"}},
		{"a role is gone", ``, func(s *site) { s.Remove("roles", services, "slipway-deployer") }, []string{"the cluster lacks Role slipway-deployer"}},
		{"a dropped schedule", `schedules: [{name: nightly, submission: a_v1, cron: "0 3 * * *"}]`, func(s *site) { s.options.Settings.Schedules = nil },
			[]string{"in schedules", "another ConfigMap", "delete cronworkflow slipway-resubmit-nightly"}},
		{"a verb is denied", ``, func(s *site) {
			s.denied = authv1.ResourceAttributes{Namespace: services, Verb: "get", Resource: "pods", Subresource: "log"}
		}, []string{"broken rbac: the API server denies slipway-deployer get pods/log"}},

		{"no token", ``, func(s *site) { s.Remove("secrets", workflows, "slipway-hub") }, []string{"warning secrets"}},
		{"no reader", ``, func(s *site) { s.Remove("secrets", services, "slipway-weights-reader") },
			[]string{`kubectl --namespace slipway-serving create secret generic slipway-weights-reader --from-literal=AWS_ACCESS_KEY_ID="${READER_ACCESS_KEY_ID:?}"`}},
		{"wrong key", ``, func(s *site) { s.putSecret(workflows, "slipway-hub", "token", secretValue) }, []string{"broken secrets: slipway/slipway-hub has no HF_TOKEN"}},
		{"made with echo", ``, func(s *site) {
			s.putSecret(workflows, "slipway-bucket", "AWS_ACCESS_KEY_ID", "writer", "AWS_SECRET_ACCESS_KEY", secretValue+"\n")
		}, []string{"line break around its AWS_SECRET_ACCESS_KEY"}},
		{"one Secret for two settings", `secrets: {hub: both, webhook: both}`, func(*site) {}, []string{"--field-manager=HF_TOKEN", "--field-manager=SLIPWAY_WEBHOOK_URL"}},
		{"two API keys", `secrets: {api_key: key}`, func(s *site) {
			s.putSecret(workflows, "key", "SLIPWAY_API_KEY", secretValue)
			s.putSecret(services, "key", "SLIPWAY_API_KEY", "other")
		}, []string{"differs between the two namespaces"}},
		{"optional secrets", `{images: {pull_secrets: [pull]}, secrets: {ca_bundle: ca}, reward_models: {a: {url: "http://a", secret: reward}}}`, func(s *site) {
			s.putSecret(workflows, "pull")
			s.putSecret(services, "ca", "ca.crt", "root")
		}, []string{`SLIPWAY_REWARD_KEY="${FOR_REWARD_REWARD_KEY:?}"`, `slipway create secret generic ca --from-file=ca.crt="${CA_FILE:?}"`, "slipway-serving create secret docker-registry pull"}},

		{"no repository", inCluster, func(*site) {}, []string{"broken artifacts"}},
		{"the controller's repository", inCluster, func(s *site) {
			s.putArgoConfig("config", "{artifactRepository: {s3: {bucket: b}}, workflowRestrictions: {templateReferencing: Strict}}")
		}, nil},
		{"the namespace's repository", inCluster, func(s *site) {
			cm := &corev1.ConfigMap{ObjectMeta: named(workflows, "artifact-repositories"), Data: map[string]string{"v1": "s3: {}"}}
			cm.Annotations = map[string]string{"workflows.argoproj.io/default-artifact-repository": "v1"}
			s.Put(cm)
		}, nil},

		{"no nodes", ``, func(s *site) { s.Remove("nodes", "", "node") }, []string{"broken gpus: h100 has no node labelled nvidia.com/gpu.product="}},
		{"scaled to zero", `accelerators: [{name: h200, scales_from_zero: true}]`, func(*site) {}, nil},
		{"one pool of two", `accelerators: [{name: h200}, {name: h100}]`, func(*site) {}, []string{"warning gpus: h200 has no node"}},
		{"tainted", ``, func(s *site) { s.putNode(8, corev1.Taint{Key: "team", Effect: "NoSchedule"}) }, []string{"broken gpus: the nodes of h100"}},
		{"small nodes", ``, func(s *site) { s.putNode(4) }, []string{"its largest node has 4"}},
		{"no autoscaler knows the label", `accelerators: [{name: h100, scales_from_zero: true, node_selector: {nvidia.com/gpu.product: X}}]`, func(*site) {},
			[]string{"unknown gpus: h100 selects by nvidia.com/gpu.product=X, which a pool at zero lacks"}},
		{"GKE", `accelerators: [{name: h100, scales_from_zero: true}]`, func(s *site) {
			s.putLabelledNode("node", "cloud.google.com/gke-accelerator=nvidia-h100-80gb", 8)
		}, []string{"needs driver R580 or later, and no label gives that of node"}},
		{"old driver", ``, driver("node", "570"), []string{"broken gpus: vllm/vllm-openai:v0.35.0 needs driver R580 or later, but h100 has R570 on node"}},
		{"one old driver", ``, driver("second", "535"), []string{"warning gpus"}},
		{"old driver, CUDA 12", `serving: {cuda_image: "vllm/vllm-openai:v0.35.0-cu129"}`, driver("node", "570"), nil},
		{"old driver, own libraries", `serving: {env: {VLLM_ENABLE_CUDA_COMPATIBILITY: "1"}}`, driver("node", "570"), nil},

		{"a sleeper", ``, swept(""), nil},
		{"one that cannot wake", ``, swept("its engine cannot wake"), []string{"warning data: the last sweep found org-a_v1 unhealthy: its engine cannot wake"}},

		{"If-None-Match ignored", ``, drop("If-None-Match"), []string{"broken bucket: the store ignores If-None-Match"}},
		{"If-Match ignored", ``, drop("If-Match"), []string{"broken bucket: the store ignores If-Match"}},
		{"writer refused", ``, lockOut("writer"), []string{"broken bucket: with the credential in slipway/slipway-bucket"}},
		{"reader refused", ``, lockOut("reader"), []string{"broken bucket: with the credential in slipway-serving/slipway-weights-reader"}},
		{"reader writes", ``, func(s *site) {
			s.putSecret(services, "slipway-weights-reader", "AWS_ACCESS_KEY_ID", "writer", "AWS_SECRET_ACCESS_KEY", secretValue)
		}, []string{"can also change weights"}},
		{"store down", ``, func(s *site) { s.onStore = func(*http.Request) int { return http.StatusBadGateway } }, []string{"broken bucket"}},
		{"not a store", ``, func(s *site) { s.onStore = func(*http.Request) int { return http.StatusNotFound } }, []string{"check that the bucket is at http://127.0.0.1:"}},
		{"KMS", ``, kms("nobody"), nil},
		{"KMS stops the writer", ``, kms("writer"), []string{"kms:GenerateDataKey to write -> give that credential those rights"}},
		{"KMS stops the reader", ``, kms("reader"), []string{"kms:GenerateDataKey to write -> give that credential those rights"}},
		{"KMS with a role", `secrets: {weights_reader: ""}`, kms("nobody"), []string{"unknown bucket: the bucket encrypts with the KMS key arn:aws:kms:us-east-1:1:key/k"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t, test.settings)
			test.damage(s)
			if got := s.complaints(); !slices.EqualFunc(got, test.want, strings.Contains) {
				t.Errorf("got:\n%s\nwant %q", strings.Join(got, "\n"), test.want)
			}
		})
	}
}

func TestWhatMayNotBeReadIsUnknown(t *testing.T) {
	for given, want := range map[bool][]string{
		true:  {"settings", "argo", "submitters", "namespaces", "kserve", "keda", "manifests", "rbac", "secrets", "artifacts", "gpus"},
		false: {"settings", "argo", "submitters"},
	} {
		s := newSite(t, `workflows: {artifacts: cluster}`)
		s.Restrict()
		s.serveFirst("POST /", refuse(apierrors.NewForbidden(corev1.Resource("any"), "", errors.New("no"))))
		if !given {
			s.options.Settings = nil
		}
		var got []string
		for _, line := range s.complaints() {
			check, _, _ := strings.Cut(strings.TrimPrefix(line, "unknown "), ":")
			got = append(got, check)
		}
		if got = slices.Compact(got); !slices.Equal(got, want) {
			t.Errorf("settings given %t: got %q; want these unknown, and no more: %q", given, got, want)
		}
	}
}

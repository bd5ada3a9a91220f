//go:build e2e

package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/slipway/slipway/internal/serving"
	"github.com/slipway/slipway/internal/testbin"
)

// hashFolder prints the SHA-256 of each visible file in a folder.
const hashFolder = `import hashlib, json, pathlib, sys
files = [f for f in pathlib.Path(sys.argv[1]).iterdir() if f.name[0] != "."]
print(json.dumps({f.name: hashlib.file_digest(f.open("rb"), "sha256").hexdigest() for f in files}))`

func TestTheDemosRealModelArrivesAsTheOfficialClientGetsIt(t *testing.T) {
	s := install(t, "")
	got := s.submit("--parameter-file="+labFolder+"/demo.yaml", brief).deployed()

	var served, official map[string]string
	engine := s.pods(s.serving, serving.LabelComponent+"="+serving.Engine)[0].Name
	check(t, json.Unmarshal([]byte(s.kubectl("--namespace", s.serving, "exec", engine, "--container", serving.MainContainer, "--",
		"/opt/python/bin/python", "-c", hashFolder, "/mnt/models")), &served))

	dir := t.TempDir()
	needed := strings.Fields("config.json generation_config.json merges.txt model.safetensors special_tokens_map.json tokenizer.json tokenizer_config.json vocab.json")
	output(t, "", "env", append([]string{
		"HF_ENDPOINT=" + os.Getenv("LAB_UPSTREAM_HUB"), "HF_HUB_DISABLE_TELEMETRY=1", "HF_HUB_DISABLE_UPDATE_CHECK=1",
		testbin.Tool(t, "hf"), "download", "--revision", got.Weights.Commit, "--local-dir", dir, got.Submission.ModelRepo,
	}, needed...)...)
	check(t, json.Unmarshal([]byte(output(t, "", testbin.Tool(t, "python"), "-c", hashFolder, dir)), &official))

	if diff := cmp.Diff(official, served); diff != "" || len(served) != len(needed) {
		t.Errorf("the serving pod has %d files, and should have %d (-hf download +pod):\n%s", len(served), len(needed), diff)
	}
}

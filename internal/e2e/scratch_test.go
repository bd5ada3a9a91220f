//go:build e2e && scratch

package e2e

import (
	"fmt"
	"testing"

	"github.com/slipway/slipway/internal/contract"
)

func talk(t *testing.T, r *run) {
	reply, err := chat(t.Context(), r.succeeds().output(contract.Endpoint), "Hello!")
	check(t, err)
	t.Log(reply, r.node("upload").Phase, r.node("upload-amd").Phase)
}
func TestXAdmit(t *testing.T) {
	r := install(t, "").submit("model_repo=lab/none").failsAt("admit", "lab/none")
	t.Log(r.node("admit").Message, r.exitCode)
}
func TestXFP8(t *testing.T) {
	talk(t, install(t, "").submit("model_repo=lab/tiny", "quantization=fp8"))
}
func TestXW4(t *testing.T) {
	talk(t, install(t, "upload: {pods: 2}").submit("model_repo=lab/sharded", "quantization=w4a16"))
}
func TestXAMDStream(t *testing.T) {
	s := install(t, fmt.Sprintf("{serving: {weights: stream}, scoring: {judge: {url: %q}}, accelerators: [{name: mi300x, resource: %s}]}", classifierURL, addGPUs(t, 1)))
	r := s.submit("model_repo=lab/tiny")
	t.Log(r.pod("upload-amd").Name)
	talk(t, r)
	s.started("slipway-score").succeeds()
	t.Log(r.admitted().Score, s.services(), s.slipway("list"))
}
func TestXFatal(t *testing.T) {
	s := install(t, "")
	repo := tinyRepo()
	publish(t, repo, object{"lab_faults": object{"fatal_line": "CUDA out of memory"}})
	t.Log(s.submit("model_repo="+repo).failsAt("deploy", "memory").node("deploy").Message)
}

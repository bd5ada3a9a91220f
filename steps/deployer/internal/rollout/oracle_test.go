//go:build oracles

package rollout

import (
	"bytes"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"testing"

	"github.com/slipway/slipway/internal/testbin"
)

// TestOracleFatalLinesAreVLLMs notices when a release rewords a line that the deployer looks for.
func TestOracleFatalLinesAreVLLMs(t *testing.T) {
	// Python, PyTorch, CUDA and NCCL write these.
	foreign := []string{
		"unrecognized arguments", "CUDA driver version is insufficient", "NVIDIA driver on your system is too old",
		"CUDA out of memory", "HIP out of memory", "NCCL error: unhandled system error",
	}
	var missing []string
	for _, known := range fatalLines {
		missing = append(missing, known.signs...)
	}
	missing = slices.DeleteFunc(missing, func(sign string) bool { return slices.Contains(foreign, sign) })

	// A long message is written as several literals, one a line.
	seam := regexp.MustCompile(`"\n\s*f?"`)
	sources := regexp.MustCompile(`/site-packages/(vllm|transformers(/models/auto)?/[^/]+\.py$)`)
	err := filepath.WalkDir(filepath.Join(testbin.Tool(t, "python-vllm"), "../../lib"), func(path string, _ fs.DirEntry, err error) error {
		if err != nil || filepath.Ext(path) != ".py" || !sources.MatchString(path) {
			return err
		}
		source, err := os.ReadFile(path)
		if bytes.Contains(source, []byte("raise ")) {
			source = seam.ReplaceAll(source, nil)
			missing = slices.DeleteFunc(missing, func(sign string) bool { return bytes.Contains(source, []byte(sign)) })
		}
		return err
	})
	if err != nil || len(missing) > 0 {
		t.Errorf("neither vLLM nor Transformers says %q: %v", missing, err)
	}
}

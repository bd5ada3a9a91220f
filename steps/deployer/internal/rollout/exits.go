package rollout

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/serving"
)

func isVLLM(pod corev1.Pod, c corev1.ContainerStatus) bool {
	return c.Name == serving.MainContainer && !isGateway(pod)
}

// ended says why a container has ended, unless starting it again may help.
func (s Snapshot) ended(pod corev1.Pod, c corev1.ContainerStatus) error {
	exit := serving.LastExit(c)
	if exit == nil || c.Ready {
		return nil
	}
	running, exits := c.State.Running != nil, c.RestartCount
	if !running {
		exits++
	}
	log := s.Logs[logName(pod, c)] + "\n" + exit.Message
	who, memorySetting := "the container "+c.Name, "its memory in the pod patch"
	switch {
	case isVLLM(pod, c):
		who, memorySetting = "vLLM", "serving.memory"
	case c.Name == serving.MainContainer:
		who, memorySetting = "the gateway", "gateway.memory"
	case c.Name == serving.DownloadContainer:
		who, memorySetting = "the download of the weights", "steps.uploader.memory"
	}

	if exit.Reason == "OOMKilled" {
		return fault.Final("%s ran out of memory and was killed at its limit of %s; raise %s", who, memoryLimit(pod, c.Name), memorySetting)
	}
	if c.Name == serving.DownloadContainer {
		// The downloader's own message has the remedy.
		switch cause := clip(cmp.Or(exit.Message, lastWords(log), exit.Reason)); {
		case exit.ExitCode == fault.ExitFailed, exit.ExitCode == fault.ExitInput:
			return fault.Final("%s failed: %s", who, cause)
		case exit.ExitCode != 0 && !running && s.Failing[logName(pod, c)] >= outagePatience:
			return fault.Transient("%s failed %d times: %s", who, exits, cause)
		}
		return nil
	}
	if isVLLM(pod, c) {
		if err := fatalLine(log); err != nil {
			return err
		}
	} else if c.Name == serving.MainContainer && exit.ExitCode == fault.ExitInput {
		return fault.Final("%s cannot start: %s", who, clip(cmp.Or(exit.Message, lastWords(log))))
	}
	// One unexplained exit may be the node's fault. Exit code 0 counts, as vLLM gives it for a dead engine.
	if exits >= 2 {
		return fault.Final("%s keeps crashing (%d exits, the last with code %d): %s; the pod's log is saved as an artifact",
			who, exits, exit.ExitCode, cmp.Or(lastWords(log), "it wrote nothing"))
	}
	return nil
}

func logName(pod corev1.Pod, c corev1.ContainerStatus) string { return pod.Name + "/" + c.Name }

func memoryLimit(pod corev1.Pod, container string) string {
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name == container {
			return c.Resources.Limits.Memory().String()
		}
	}
	return "memory"
}

// fatalLines holds what vLLM says when no restart will help, the most telling first.
var fatalLines = []struct {
	signs         []string
	cause, remedy string
}{
	{[]string{"To serve at least one request with the model"},
		"the KV cache cannot hold one request", "lower max_input_tokens, raise gpus, or quantise"},
	{[]string{"No available memory for the cache blocks"},
		"the weights leave no room for the KV cache", "raise gpus, or quantise"},
	{[]string{"is less than desired GPU memory utilization"},
		"its GPU is already in use", "find the process that holds it on the node, or lower serving.gpu_memory_utilization"},
	{[]string{"exceeds available Mamba cache blocks"},
		"the cache cannot hold a state for each sequence", "raise gpus, or lower --max-num-seqs in serving.engine_args"},
	{[]string{"are not supported for now"},
		"it does not know the model's architecture", "use a newer vLLM image"},
	{[]string{"does not recognize this architecture"},
		"its Transformers does not know the model's architecture", "use a newer vLLM image"},
	{[]string{"failed to be inspected"},
		"the model's class could not be imported", "see the pod's log, and try another vLLM image"},
	{[]string{"contains custom code which must be executed", "If the model is a custom model not yet available"},
		"the model needs the code in its repo", "set serving.trust_remote_code if every submitter is trusted"},
	{[]string{"is greater than the derived max_model_len"},
		"the context is longer than the model's", "lower max_input_tokens"},
	{[]string{"must be divisible by tensor parallel size"},
		"the attention heads do not divide among the GPUs", "choose another number of gpus"},
	{[]string{"is not divisible by min_thread_k", "not divisible by weight quantization block_"},
		"the quantised layers do not divide among the GPUs", "choose fewer gpus or another quantization"},
	{[]string{"Invalid repository ID or local directory specified"},
		"it found no config.json among the weights", "check the weights in the bucket and serving.pod_patch"},
	{[]string{"appears to be a URI"},
		"a Service has set VLLM_PORT", "keep enableServiceLinks off in serving.pod_patch"},
	{[]string{"unrecognized arguments"},
		"it does not know an argument", "check serving.engine_args against the image's version"},
	{[]string{"CUDA driver version is insufficient", "NVIDIA driver on your system is too old"},
		"the node's driver is too old for the image", "upgrade the driver, or use an older serving.cuda_image"},
	{[]string{"CUDA out of memory", "HIP out of memory", "OutOfMemoryError"},
		"the GPU ran out of memory", "raise gpus, quantise, or lower serving.gpu_memory_utilization"},
	{[]string{"NCCL error: unhandled system error"},
		"its workers cannot reach each other", "raise serving.shared_memory"},
}

// fatalLine returns the cause and remedy for a known fatal line in vLLM's log, or nil.
func fatalLine(log string) error {
	for _, known := range fatalLines {
		for _, sign := range known.signs {
			// A traceback quotes the source of a message before the message itself.
			if at := strings.LastIndex(log, sign); at >= 0 {
				line, _, _ := strings.Cut(log[strings.LastIndexAny(log[:at], "\r\n")+1:], "\n")
				return fault.Final("vLLM cannot start, as %s: %q; %s", known.cause, bare(line), known.remedy)
			}
		}
	}
	return nil
}

var (
	colour    = regexp.MustCompile(`\x1b\[[0-9;]*m`)
	logPrefix = regexp.MustCompile(`^(\([\w ]+ pid=\d+\) )?([A-Z]+ [\d-]+ [\d:]+ \[[^\]]+\] )?`)
	exception = regexp.MustCompile(`^[\w.]*(Error|Exception): `)
	// These follow any cause, and name none.
	aftermath = regexp.MustCompile(`Engine core initialization failed|WorkerProc initialization failed|EngineDeadError`)
)

// bare returns a log line without its colours, process, level and time.
func bare(line string) string {
	return clip(logPrefix.ReplaceAllString(colour.ReplaceAllString(line, ""), ""))
}

// lastWords returns the last exception in a log that tells something, or else its last line.
func lastWords(log string) (last string) {
	for _, line := range slices.Backward(strings.Split(log, "\n")) {
		line = bare(line)
		if exception.MatchString(line) && !aftermath.MatchString(line) {
			return line
		}
		last = cmp.Or(last, line)
	}
	return last
}

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/slipway/slipway/internal/contract"
	"github.com/slipway/slipway/internal/engine"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/serving"
	"github.com/slipway/slipway/steps/deployer/internal/rollout"
)

const (
	// probeTimeout is short so that the pods are read again soon. Kernels that
	// a first request compiles are ready for a later one.
	probeTimeout    = 15 * time.Second
	silencePatience = 5 * time.Minute
	maxErrorReplies = 3
)

// prober asks ready pods for a real answer, since vLLM's health route generates nothing.
type prober struct {
	errorReplies int
	silentSince  time.Time
}

// direct uses no proxy, and a new connection each time so as to meet the current endpoints.
var direct = &http.Transport{DisableKeepAlives: true}

// probe returns what has not answered yet, or "" once every pod and the service's address have.
func (p *prober) probe(ctx context.Context, model string, s rollout.Snapshot) (waiting string, err error) {
	for _, pod := range serving.Live(s.Pods, serving.Engine) {
		err := generate(ctx, podURL(pod), model)
		if engine.Status(err) != 0 {
			if p.errorReplies++; p.errorReplies >= maxErrorReplies {
				return "", fault.Final("%s has loaded the model but cannot generate: %w; the pod's log is saved as an artifact", pod.Name, err)
			}
		}
		if err != nil {
			return p.silent(pod.Name, err)
		}
	}
	for _, pod := range serving.Live(s.Pods, serving.Gateway) {
		if err := gatewayReady(ctx, podURL(pod)); err != nil {
			return p.silent(pod.Name, err)
		}
	}
	if s.URL == "" {
		return p.silent("the gateway", errors.New("KServe has given it no address"))
	}
	if err := gatewayReady(ctx, s.URL); err != nil {
		return p.silent("the gateway", err)
	}
	return "", nil
}

func (p *prober) silent(who string, cause error) (string, error) {
	if p.silentSince.IsZero() {
		p.silentSince = time.Now()
	}
	if time.Since(p.silentSince) > silencePatience {
		return "", fault.Final("%s is ready but has not answered in %.0f minutes: %v; check its log and the network policies between the namespaces",
			who, silencePatience.Minutes(), cause)
	}
	return fmt.Sprintf("%s: %v", who, cause), nil
}

func generate(ctx context.Context, base, model string) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	_, err := engine.NewWithTransport(base, "", direct).Complete(ctx, serving.FirstRequest(model), nil)
	return err
}

// gatewayReady tries a gateway's way to the engine, which needs no API key.
func gatewayReady(ctx context.Context, base string) error {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, base+contract.GatewayReadyPath, nil)
	if err != nil {
		return err
	}
	response, err := (&http.Client{Transport: direct, Timeout: probeTimeout}).Do(request)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		body, _ := io.ReadAll(io.LimitReader(response.Body, 300)) // the status alone will do
		return fmt.Errorf("%s: %s", response.Status, bytes.TrimSpace(body))
	}
	return nil
}

func engineURLs(s rollout.Snapshot) []string {
	var urls []string
	for _, pod := range serving.Live(s.Pods, serving.Engine) {
		urls = append(urls, podURL(pod))
	}
	return urls
}

func podURL(pod corev1.Pod) string {
	for _, c := range pod.Spec.Containers {
		if c.Name == serving.MainContainer && len(c.Ports) > 0 {
			return "http://" + net.JoinHostPort(pod.Status.PodIP, strconv.Itoa(int(c.Ports[0].ContainerPort)))
		}
	}
	return ""
}

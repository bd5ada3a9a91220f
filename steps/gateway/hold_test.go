package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/slipway/slipway/internal/testing/enginetest"
)

const heldMetric = "slipway_gateway_held_requests"

// sleeper is an engine that refuses connections until it is woken, as a Service without pods does.
type sleeper struct {
	addr   string
	server *httptest.Server
}

func newSleeper(t *testing.T) *sleeper {
	s := &sleeper{addr: "127.0.0.1:0"}
	s.wake(t)
	s.sleep()
	return s
}

func (s *sleeper) wake(t *testing.T) {
	var listener net.Listener
	eventually(t, "the port is free", func() bool { // another test's connection may have it for a moment
		listener, _ = new(net.ListenConfig).Listen(t.Context(), "tcp", s.addr)
		return listener != nil
	})
	s.addr = listener.Addr().String()
	s.server = serveEngine(t, listener)
}

func serveEngine(t *testing.T, listener net.Listener) *httptest.Server {
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: enginetest.Unstarted(enginetest.Config{}), ReadHeaderTimeout: time.Minute}}
	server.Start()
	t.Cleanup(server.Close)
	return server
}

func (s *sleeper) sleep() { s.server.Close() }

func expectAsleep(t *testing.T, r response) {
	t.Helper()
	if r.status != http.StatusServiceUnavailable || r.Error.Code != "engine_asleep" || r.header.Get("Retry-After") == "" {
		t.Errorf("got %d, %v: %s", r.status, r.header, r.body)
	}
}

// These tests run alone, so that no other's server takes the port of an engine that sleeps.
func TestRequestsAreHeldUntilTheEngineWakes(t *testing.T) {
	e := newSleeper(t)
	g := start(t, e.addr, "", "--hold", "2m", "--max-open-requests", "4", "--request-timeout", "3s")
	// The first wait is before the gateway has met an engine, and outlasts every limit on a request.
	for _, wait := range []time.Duration{9 * time.Second, 0} {
		var callers sync.WaitGroup
		for range 2 {
			callers.Go(func() {
				if r := g.do(t, chatPath, hello); r.status != http.StatusOK || r.text() == "" {
					t.Errorf("got %d: %s", r.status, r.body)
				}
			})
		}
		eventually(t, "both are held", func() bool { return g.metric(t, heldMetric) == 2 })
		expectAsleep(t, g.do(t, chatPath, hello))
		time.Sleep(wait)
		e.wake(t)
		callers.Wait()
		e.sleep()
	}
	if mean := g.metric(t, "slipway_gateway_mean_open_requests"); mean <= 0 || mean > 3 {
		t.Errorf("the mean of its open requests is %g", mean)
	}
}

func TestAHoldEnds(t *testing.T) {
	e := newSleeper(t)
	expectAsleep(t, start(t, e.addr, "", "--hold", "100ms").do(t, chatPath, hello))

	g := start(t, e.addr, "", "--hold", "1h")
	expectAsleep(t, g.do(t, chatPath, hello, "Prefer", "wait=0"))
	if g.metric(t, "slipway_gateway_mean_open_requests") == 0 {
		t.Error("a caller that would not wait does not wake the engine")
	}
	if g.metric(t, `slipway_gateway_requests_total{code="503",route="no_wait"}`) != 1 {
		t.Error("that caller is not counted apart, so a router's would raise an alert at each wake")
	}
	var caller sync.WaitGroup
	caller.Go(func() { expectAsleep(t, g.do(t, chatPath, hello)) })
	eventually(t, "it is held", func() bool { return g.metric(t, heldMetric) == 1 })
	if err := g.cmd.Process.Signal(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	caller.Wait()
}

func TestASidecarsRefusalIsWaitedOutToo(t *testing.T) {
	t.Parallel()
	fake := enginetest.New(t, enginetest.Config{})
	g := start(t, fake.Addr(), "", "--hold", "2m")
	g.ok(t, chatPath, hello)
	fake.SetHook(func(enginetest.Request) enginetest.Fault {
		return enginetest.Fault{Status: http.StatusServiceUnavailable}
	})
	var caller sync.WaitGroup
	caller.Go(func() {
		if r := g.do(t, chatPath, hello); r.status != http.StatusOK {
			t.Errorf("got %d: %s", r.status, r.body)
		}
	})
	eventually(t, "it is held", func() bool { return g.metric(t, heldMetric) == 1 })
	fake.SetHook(func(enginetest.Request) enginetest.Fault { return enginetest.Fault{} })
	caller.Wait()
}

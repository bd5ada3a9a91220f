package gateway

import (
	"context"
	"encoding/json"
	"net/http"
	"sync/atomic"
	"time"

	"golang.org/x/sync/singleflight"

	"github.com/slipway/slipway/internal/chat/engine"
	"github.com/slipway/slipway/internal/spec/contract"
)

type server struct {
	*Config
	frame   *Frame
	engine  *engine.Client
	metrics *metrics

	tried     chan struct{} // closed once the engine has been tried for the first time
	connected chan struct{} // closed once generator is set
	generator *generator

	stopping <-chan struct{}
	held     atomic.Int64
	looks    singleflight.Group
	silent   atomic.Bool // whether the last look found that connections are never accepted
}

func newServer(c *Config) *server {
	s := &server{Config: c, engine: engine.NewWithTransport(c.EngineURL, "", engine.Following()), tried: make(chan struct{}), connected: make(chan struct{})}
	s.frame = NewFrame(contract.Gateway.Binary, c.Limits, c.Keys, s)
	s.frame.awaitFirstTry = s.awaitFirstTry
	s.frame.withEngine = s.withEngine
	newGauge(s.frame.Metrics, "held_requests", "Requests that wait for a sleeping engine.", func() float64 { return float64(s.held.Load()) })
	s.frame.HandleChats(s.chat, s.predict)
	s.metrics = newMetrics(s.frame.Metrics)
	return s
}

// awaitFirstTry holds the pod's probe, so that a gateway which replaces another
// gets no request before it can answer.
func (s *server) awaitFirstTry() {
	select {
	case <-s.tried:
	case <-time.After(time.Until(s.frame.Started.Add(firstTry))):
	}
}

func (s *server) ModelName() string { return s.Name }

// Ready holds for an engine that sleeps, since only a request would wake it.
func (s *server) Ready(r *http.Request) error {
	if s.Hold > 0 {
		return nil
	}
	return s.reachEngine(r.Context(), 10*time.Second)
}

func (s *server) reachEngine(ctx context.Context, patience time.Duration) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	err := s.engine.Health(ctx)
	s.silent.Store(neverAccepted(err))
	if err != nil || !s.awaitEngine(ctx) {
		return errLoading
	}
	return nil
}

func writeJSON(w http.ResponseWriter, v any) {
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(v) // a caller that has gone cannot be told
}

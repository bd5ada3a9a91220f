// Package gateway serves a submission as it is written. It builds the prompt,
// samples best_of replies from the engine and returns the best.
package gateway

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/slipway/slipway/internal/chat/engine"
	"github.com/slipway/slipway/internal/chat/prompt"
	"github.com/slipway/slipway/internal/fault"
	"github.com/slipway/slipway/internal/retry"
	"github.com/slipway/slipway/internal/spec/settings"
	"github.com/slipway/slipway/internal/spec/submission"
	"github.com/slipway/slipway/internal/spec/unit"
)

const (
	connectTimeout = 30 * time.Second
	// firstTry is ample to meet an engine that is up, and within a probe's timeout.
	firstTry     = 8 * time.Second
	connectRetry = 500 * time.Millisecond
)

// Config says what a gateway serves, and where. The keys are for flags to set.
type Config struct {
	Submission submission.Submission
	ID         string               // of the submission, if it is a stored one
	Name       string               `json:"name"`
	EngineURL  string               `json:"engine_url"`
	Host       string               `json:"host"`
	Port       int                  `json:"port" min:"0" max:"65535"`
	Limits     settings.Gateway     `json:"limits"`
	Reward     settings.RewardModel `json:"reward"` // no URL means none
	Keys       *Keys
	RewardKey  string

	// Hold is how long a request waits for an engine that sleeps. It is 0 for one that never does.
	Hold unit.Duration `json:"hold"`

	// These are for an engine that is shared.
	EngineModel  string `json:"engine_model"`
	Adapter      string `json:"adapter"`
	MaxSequences int    `json:"max_sequences" min:"0"`
}

// Run serves until ctx ends, and then until the open requests are answered.
func (c *Config) Run(ctx context.Context) error {
	s := newServer(c)
	group, ctx := errgroup.WithContext(ctx)
	s.stopping = ctx.Done()
	if c.Hold > 0 {
		go s.watchEngine(ctx)
	}
	group.Go(func() error { return s.connect(ctx) })
	group.Go(func() error { return s.frame.Serve(ctx, c.Host, c.Port) })
	return group.Wait()
}

// connect waits for the engine, which may load for many minutes. It fails only
// where waiting cannot help.
func (s *server) connect(ctx context.Context) error {
	var logged time.Time
	tried := sync.OnceFunc(func() { close(s.tried) })
	err := retry.Backoff{First: connectRetry, Longest: connectRetry}.Do(ctx, func(err error) bool {
		_, unknown := errors.AsType[*engine.UnknownModelError](err)
		mayPass := !unknown && !engine.Refused(err) && fault.ExitCode(err) != fault.ExitInput
		if mayPass && time.Since(logged) >= time.Minute && ctx.Err() == nil {
			slog.Info("waiting for the engine", "cause", err)
			logged = time.Now()
		}
		return mayPass
	}, func() (err error) {
		defer tried()
		s.generator, err = s.newGenerator(ctx)
		return err
	})
	switch {
	case err == nil:
		close(s.connected)
		slog.Info("ready", "engine_model", s.generator.model.ID, "chat_template", s.generator.builder.Submission.Formatter == nil,
			"best_of", s.generator.sampling.N, "reward_model", s.Reward.URL != "")
		return nil
	case ctx.Err() != nil:
		return nil
	case fault.ExitCode(err) == fault.ExitInput:
		return err
	case engine.Refused(err):
		return fmt.Errorf("the engine at %s cannot serve this submission: %w; it has to be vLLM or llama-server, without a key", s.EngineURL, err)
	default:
		return fault.Input("--model_name: %w", err)
	}
}

// awaitEngine reports whether connect has succeeded. It waits a little, since
// Kubernetes may call the service ready between two of its tries.
func (s *server) awaitEngine(ctx context.Context) bool {
	select {
	case <-s.connected:
		return true
	case <-ctx.Done():
	case <-time.After(4 * connectRetry):
	}
	return false
}

func (s *server) newGenerator(ctx context.Context) (*generator, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	model, err := s.engine.Open(ctx, cmp.Or(s.EngineModel, s.Name))
	if err != nil {
		return nil, err
	}
	if p := s.Submission.GenerationParams; model.MaxModelLen > 0 && p.MaxInputTokens+p.MaxOutputTokens > model.MaxModelLen {
		return nil, fault.Input("generation_params: max_input_tokens and max_output_tokens add up to %d, over the engine's context of %d; lower them or give the engine more",
			p.MaxInputTokens+p.MaxOutputTokens, model.MaxModelLen)
	}
	builder, err := prompt.NewBuilder(ctx, model, s.Submission)
	if err != nil {
		return nil, err
	}
	// The engine may not list an adapter before its first use. It answers 404 for one that it lacks, and never with the base.
	model.ID = cmp.Or(s.Adapter, model.ID)
	var turns chan struct{}
	if s.MaxSequences > 0 {
		turns = make(chan struct{}, max(s.MaxSequences/s.Submission.GenerationParams.BestOf, 1))
	}
	return &generator{
		turns: turns,
		model: model, builder: builder, sampling: engine.SamplingOf(builder.Submission.GenerationParams),
		reward: newRewardModel(s.Reward, s.RewardKey), metrics: s.metrics,
	}, nil
}

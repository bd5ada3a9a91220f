package gateway

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/slipway/slipway/internal/chat/engine"
	"github.com/slipway/slipway/internal/retry"
)

// A caller that has somewhere else to turn sends Prefer: NoWait, after RFC 7240. A gateway
// whose engine sleeps then answers at once, with the same in AppliedHeader. The engine wakes all the same.
const (
	PreferHeader  = "Prefer"
	AppliedHeader = "Preference-Applied"
	NoWait        = "wait=0"
)

const watchPause = 3 * time.Second

var errAsleep = &apiError{http.StatusServiceUnavailable, "engine_asleep", "the engine was idle and is starting again; try again shortly"}

// withEngine serves a request once there is an engine. One that may sleep is waited for.
func (s *server) withEngine(w http.ResponseWriter, r *http.Request, serve func() error) error {
	if s.Hold == 0 {
		if !s.awaitEngine(r.Context()) {
			return errLoading
		}
		return serve()
	}
	select {
	case <-s.connected:
		if s.silent.Load() {
			break
		}
		if err := serve(); !unreachable(err) || w.Header().Get("Content-Type") == eventStream {
			return err
		}
	default:
	}
	if err := s.hold(w, r); err != nil {
		return err
	}
	return serve()
}

// unreachable reports whether err is what a Service without pods gives: a connection that is refused,
// never accepted or closed, or a sidecar's 503.
func unreachable(err error) bool {
	failed, ok := errors.AsType[*url.Error](err)
	return ok && !failed.Timeout() || neverAccepted(err) || engine.Status(err) == http.StatusServiceUnavailable
}

func neverAccepted(err error) bool {
	op, ok := errors.AsType[*net.OpError](err)
	return ok && op.Op == "dial" && op.Timeout()
}

// hold returns nil once the engine is up. At most half of the open requests are held, so that the others are told why.
func (s *server) hold(w http.ResponseWriter, r *http.Request) error {
	if r.Header.Get(PreferHeader) == NoWait {
		w.Header().Set(AppliedHeader, NoWait)
		return errAsleep
	}
	defer s.held.Add(-1)
	if s.held.Add(1) > int64(s.Limits.MaxOpenRequests+1)/2 {
		return errAsleep
	}
	deadline := time.Now().Add(s.Hold.Std())
	_ = http.NewResponseController(w).SetWriteDeadline(deadline.Add(s.Limits.RequestTimeout.Std() + writeGrace)) // net/http's own writer has one
	for expired := time.After(s.Hold.Std()); ; {
		select {
		case look := <-s.looks.DoChan("", s.lookForEngine):
			if look.Err == nil {
				return nil
			}
		case <-r.Context().Done():
			return r.Context().Err()
		case <-s.stopping:
			return errAsleep
		case <-expired:
			return errAsleep
		}
	}
}

// watchEngine looks for it between requests too. Where the network drops what is sent to a Service
// without pods, each would otherwise wait out a connection before it is held or turned away.
func (s *server) watchEngine(ctx context.Context) {
	for retry.Sleep(ctx, watchPause) {
		<-s.looks.DoChan("", s.lookForEngine)
	}
}

// lookForEngine does so once for all the requests that are held.
func (s *server) lookForEngine() (any, error) {
	time.Sleep(connectRetry)
	return nil, s.reachEngine(context.Background(), connectTimeout) // outlasts a connection that is never accepted
}

package gateway

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/slipway/slipway/internal/spec/contract"
	"github.com/slipway/slipway/internal/spec/settings"
)

// writeGrace lets a request that timed out still be told so.
const writeGrace = 5 * time.Second

// Frame is what faces callers, in a gateway and in a router: keys, limits, errors,
// the routes that describe the service, and draining.
type Frame struct {
	Started time.Time
	// Metrics puts slipway_BINARY_ before the names that are registered with it.
	Metrics prometheus.Registerer

	limits  settings.Gateway
	keys    *Keys
	service Service
	mux     *http.ServeMux
	// A gateway holds its probe, and then its requests, for an engine that it has not met yet.
	awaitFirstTry func()
	withEngine    func(w http.ResponseWriter, r *http.Request, serve func() error) error

	load             load
	requests, bodies room // by number and by bytes
	answers          *prometheus.CounterVec
	seconds          *prometheus.HistogramVec
}

// Service is what stands behind a Frame.
type Service interface {
	ModelName() string
	// Ready returns nil if requests can be answered, or else the error to answer r with.
	Ready(r *http.Request) error
}

// Handler answers a request, or returns the error to answer it with.
type Handler func(http.ResponseWriter, *http.Request) error

// NewFrame returns a frame that serves the probes, the metrics and the list of models.
func NewFrame(binary string, limits settings.Gateway, keys *Keys, service Service) *Frame {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	f := &Frame{
		Started: time.Now(), Metrics: prometheus.WrapRegistererWithPrefix("slipway_"+binary+"_", registry),
		limits: limits, keys: keys, service: service, mux: http.NewServeMux(),
		awaitFirstTry: func() {}, withEngine: func(_ http.ResponseWriter, _ *http.Request, serve func() error) error { return serve() },
	}
	f.requests.size = int64(limits.MaxOpenRequests)
	f.bodies.size = max(largeRequests*int64(limits.MaxRequestSize), typicalRequestBytes*f.requests.size)

	f.answers = newCounter(f.Metrics, "requests_total", "Requests by route and status; 499 means that the caller left.", "route", "code")
	f.seconds = newHistogram(f.Metrics, "request_seconds", "Time to answer a request.", "route")
	newGauge(f.Metrics, "open_requests", "Requests for a reply that are open.", func() float64 {
		open, _ := f.load.read(time.Now())
		return float64(open)
	})
	newGauge(f.Metrics, contract.GatewayLoadMetric, "The mean number of open requests over the last minute.", func() float64 {
		_, mean := f.load.read(time.Now())
		return mean
	})

	f.mux.HandleFunc("GET "+contract.GatewayHealthPath, f.health)
	f.mux.Handle("GET "+contract.GatewayMetricsPath, promhttp.HandlerFor(registry, promhttp.HandlerOpts{}))
	f.Handle("GET "+contract.GatewayReadyPath, "ready", f.ready)
	f.Handle("GET /v1/models", "models", f.requireKey(f.listModels))
	f.Handle("GET /v1/models/{name...}", "models", f.requireKey(f.showModel))
	return f
}

// Handle serves pattern with no key. It reports h's errors, and counts its requests under name.
func (f *Frame) Handle(pattern, name string, h Handler) {
	f.mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		start := time.Now()
		status := 0 // stays so if h aborts a reply that it has begun
		defer func() {
			if status == 0 && r.Context().Err() != nil {
				status = statusCallerLeft
			} else if status == 0 {
				status = http.StatusBadGateway
			}
			route := name
			if w.Header().Get(AppliedHeader) == NoWait { // what its caller asked for, and no failure
				route = "no_wait"
			}
			f.seconds.WithLabelValues(route).Observe(time.Since(start).Seconds())
			f.answers.WithLabelValues(route, strconv.Itoa(status)).Inc()
		}()
		err := h(w, r)
		if answered, ok := errors.AsType[Answered](err); ok {
			status = int(answered)
		} else if err != nil {
			status = writeError(w, r, err)
		} else {
			status = http.StatusOK
		}
	})
}

// HandleBody is Handle for a route that takes a key and a body, and is held to the limits.
func (f *Frame) HandleBody(pattern, name string, h generation) {
	f.Handle(pattern, name, f.requireKey(f.withLimits(h)))
}

// HandleChats serves chat completions and :predict, and points to them from any path that is left.
func (f *Frame) HandleChats(chat, predict generation) {
	f.HandleBody("POST /v1/chat/completions", "chat", chat)
	f.HandleBody("POST /v1/models/{name...}", "predict", onlyPredict(predict))
	f.Handle("/", "other", func(http.ResponseWriter, *http.Request) error { return errNoRoute })
}

// requireKey asks for an API key, if there are any.
func (f *Frame) requireKey(h Handler) Handler {
	return func(w http.ResponseWriter, r *http.Request) error {
		if !f.keys.Admit(r) {
			w.Header().Set("WWW-Authenticate", "Bearer")
			return errNoKey
		}
		return h(w, r)
	}
}

func (f *Frame) health(w http.ResponseWriter, _ *http.Request) {
	f.awaitFirstTry()
	writeJSON(w, map[string]bool{"alive": true})
}

func (f *Frame) ready(w http.ResponseWriter, r *http.Request) error {
	if err := f.service.Ready(r); err != nil {
		return err
	}
	writeJSON(w, map[string]bool{"ready": true})
	return nil
}

// Serve serves until ctx ends, and then until the open requests are answered.
func (f *Frame) Serve(ctx context.Context, host string, port int) error {
	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort(host, strconv.Itoa(port)))
	if err != nil {
		return fmt.Errorf("%w; choose another --http_port", err)
	}
	tcp, _ := socket.(*net.TCPListener)
	connections := listener{tcp, &room{size: roomPerConnection * int64(max(f.limits.MaxOpenRequests, minConnections))}}
	timeout := f.limits.RequestTimeout.Std()
	front := &http.Server{
		Handler:           limitConnections(f.mux),
		ConnContext:       withConnection,
		ConnState:         noteState,
		ReadHeaderTimeout: 30 * time.Second,
		ReadTimeout:       timeout,
		WriteTimeout:      timeout + writeGrace,
		// Longer than clients and proxies keep theirs, so that they are the ones to close.
		IdleTimeout:    11 * time.Minute,
		MaxHeaderBytes: 64 << 10,
	}
	slog.Info("listening", "address", socket.Addr().String(), "model", f.service.ModelName())

	go f.keys.Follow(ctx)
	failed := make(chan error, 1)
	go func() { failed <- front.Serve(connections) }()
	select {
	case err = <-failed:
	case <-ctx.Done():
	}
	open, _ := f.load.read(time.Now())
	slog.Info("stopping", "open_requests", open)
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout+2*writeGrace)
	defer cancel()
	return errors.Join(err, front.Shutdown(grace))
}

// Answered is what a Handler returns once it has written a reply with that status itself.
type Answered int

func (a Answered) Error() string { return "answered " + strconv.Itoa(int(a)) }

// NewError returns an error that a Handler's caller gets as it is.
func NewError(status int, code, message string) error { return &apiError{status, code, message} }

// Decode reads a JSON body. Its error tells the caller what is wrong with that.
func Decode(body []byte, into any) error { return decode(body, into) }

// WriteJSON answers with v.
func WriteJSON(w http.ResponseWriter, v any) { writeJSON(w, v) }

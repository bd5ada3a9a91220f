package engine

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
)

// Bodies are most of what a request through the gateway would allocate, and the
// collections that follow would set its slowest percent. So their buffers are reused.

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

func emptyBuffer() *bytes.Buffer {
	buf := buffers.Get().(*bytes.Buffer)
	buf.Reset()
	return buf
}

// payload is the body of a request.
type payload struct {
	data *bytes.Buffer
	sent atomic.Bool
}

func newPayload(body any) (*payload, error) {
	p := &payload{data: emptyBuffer()}
	data, err := appendJSON(p.data.AvailableBuffer(), body)
	*p.data = *bytes.NewBuffer(data)
	return p, err
}

// watch returns the context for the request that sends p.
func (p *payload) watch(ctx context.Context) context.Context {
	return httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{
		GetConn:      func(string) { p.sent.Store(false) },
		WroteRequest: func(w httptrace.WroteRequestInfo) { p.sent.Store(w.Err == nil) },
	})
}

// release gives up p once its request has a reply. The buffer is not reused if
// that came early, as net/http is then still reading it.
func (p *payload) release() {
	if p.sent.Load() {
		buffers.Put(p.data)
	}
}

// conn is given a body that exceeds net/http's own buffer, and spares it a new one.
type conn struct{ net.Conn }

func (c conn) ReadFrom(r io.Reader) (int64, error) {
	buf := emptyBuffer()
	defer buffers.Put(buf)
	buf.Grow(64 << 10)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buf.AvailableBuffer()[:buf.Available()])
}

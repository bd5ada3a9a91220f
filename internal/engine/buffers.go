package engine

import (
	"bytes"
	"context"
	"io"
	"net"
	"net/http"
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

// newRequest posts body as JSON, or gets url if body is nil. Its buffer is free
// again once it is sent, however long the reply takes.
func newRequest(ctx context.Context, url string, body any) (*http.Request, error) {
	if body == nil {
		return http.NewRequestWithContext(ctx, http.MethodGet, url, nil)
	}
	data, err := appendJSON(emptyBuffer().AvailableBuffer(), body)
	if err != nil {
		return nil, err
	}
	var settled atomic.Bool
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteRequest: func(w httptrace.WroteRequestInfo) {
		if w.Err == nil && !settled.Swap(true) {
			buffers.Put(bytes.NewBuffer(data))
		}
	}})
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(data))
	if err != nil {
		return nil, err
	}
	req.Header.Set("Content-Type", "application/json")
	// A redirect or a retry may find the buffer gone, or still being sent.
	req.GetBody = func() (io.ReadCloser, error) {
		settled.Store(true)
		again, err := appendJSON(nil, body)
		return io.NopCloser(bytes.NewReader(again)), err
	}
	return req, nil
}

// conn is given a body that exceeds net/http's own buffer, and spares it a new one.
type conn struct{ net.Conn }

func (c conn) ReadFrom(r io.Reader) (int64, error) {
	buf := emptyBuffer()
	defer buffers.Put(buf)
	buf.Grow(64 << 10)
	return io.CopyBuffer(struct{ io.Writer }{c.Conn}, r, buf.AvailableBuffer()[:buf.Available()])
}

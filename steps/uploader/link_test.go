//go:build bench

package main

import (
	"context"
	"io"
	"net"
	"strings"
	"testing"

	"golang.org/x/time/rate"
)

// link limits traffic in bytes a second, in each direction. Zero is no limit.
type link struct{ total, perConnection int }

const linkStep = 256 << 10

// through returns a URL that reaches the given loopback one over the link.
func (l link) through(t *testing.T, url string) string {
	if l == (link{}) {
		return url
	}
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = listener.Close() })
	up, down := limiter(l.total), limiter(l.total)
	go func() {
		for {
			near, err := listener.Accept()
			if err != nil {
				return
			}
			far, err := net.Dial("tcp", strings.TrimPrefix(url, "http://"))
			if err != nil {
				_ = near.Close()
				continue
			}
			go carry(t.Context(), far, near, up, limiter(l.perConnection))
			go carry(t.Context(), near, far, down, limiter(l.perConnection))
		}
	}()
	return "http://" + listener.Addr().String()
}

// limiter saves up for 20 ms at most, which makes up for late timers and little else.
func limiter(perSecond int) *rate.Limiter {
	if perSecond == 0 {
		return rate.NewLimiter(rate.Inf, 0)
	}
	return rate.NewLimiter(rate.Limit(perSecond), max(perSecond/50, linkStep))
}

func carry(ctx context.Context, to io.WriteCloser, from io.Reader, limits ...*rate.Limiter) {
	defer to.Close()
	buffer := make([]byte, linkStep)
	for {
		n, err := from.Read(buffer)
		for _, limit := range limits {
			_ = limit.WaitN(ctx, n) // fails only as the test ends
		}
		if _, failed := to.Write(buffer[:n]); err != nil || failed != nil {
			return
		}
	}
}

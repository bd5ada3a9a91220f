//go:build bench

package main

import (
	"context"
	"errors"
	"net"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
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

// carry passes the bytes through a pipe in the kernel. Copying them would take
// a tenth of two cores away from the tools and the store.
func carry(ctx context.Context, to, from net.Conn, limits ...*rate.Limiter) {
	defer to.Close()
	var pipe [2]int
	if unix.Pipe2(pipe[:], unix.O_CLOEXEC) != nil {
		return
	}
	defer unix.Close(pipe[0])
	defer unix.Close(pipe[1])
	_, _ = unix.FcntlInt(uintptr(pipe[0]), unix.F_SETPIPE_SZ, linkStep) // a smaller pipe only takes more steps

	// Both are open TCP connections.
	source, _ := from.(*net.TCPConn).SyscallConn()
	sink, _ := to.(*net.TCPConn).SyscallConn()
	var held, n int64
	splice := func(in, out int, size int64) (done bool) {
		var err error
		n, err = unix.Splice(in, nil, out, nil, int(size), unix.SPLICE_F_NONBLOCK)
		return !errors.Is(err, unix.EAGAIN)
	}
	for source.Read(func(fd uintptr) bool { return splice(int(fd), pipe[1], linkStep) }) == nil && n > 0 {
		for _, limit := range limits {
			_ = limit.WaitN(ctx, int(n)) // fails only as the test ends
		}
		for held = n; held > 0; held -= n {
			if sink.Write(func(fd uintptr) bool { return splice(pipe[0], int(fd), held) }) != nil || n <= 0 {
				return
			}
		}
	}
}

//go:build linux

// Package netns makes sockets in the lab's network namespace from outside it.
package netns

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A Namespace makes sockets in another network namespace. A socket stays where
// it was made, so any thread can use it afterwards.
type Namespace struct{ file *os.File }

// Open returns the namespace at path, such as /proc/PID/ns/net.
func Open(path string) (Namespace, error) {
	file, err := os.Open(path)
	return Namespace{file}, err
}

// Dial takes an IP address only: a name would be resolved on other threads.
func (n Namespace) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	return within(n, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

// Listen is net.Listen in the namespace.
func (n Namespace) Listen(network, address string) (net.Listener, error) {
	return within(n, func() (net.Listener, error) { return net.Listen(network, address) })
}

// within runs f on a thread that has entered the namespace. The thread is never
// unlocked, so the runtime discards it when the goroutine ends.
func within[T any](n Namespace, f func() (T, error)) (result T, err error) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		runtime.LockOSThread()
		if err = unix.Setns(int(n.file.Fd()), unix.CLONE_NEWNET); err != nil {
			err = fmt.Errorf("entering %s: %w", n.file.Name(), err)
			return
		}
		result, err = f()
	}()
	<-done
	return result, err
}

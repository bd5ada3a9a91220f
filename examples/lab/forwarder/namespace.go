//go:build linux

package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"runtime"

	"golang.org/x/sys/unix"
)

// A namespace makes sockets in another network namespace. A socket stays where
// it was made, so any thread can use it afterwards.
type namespace struct{ file *os.File }

func openNamespace(path string) (namespace, error) {
	file, err := os.Open(path)
	return namespace{file}, err
}

// dial takes an IP address only: a name would be resolved on other threads.
func (n namespace) dial(ctx context.Context, network, address string) (net.Conn, error) {
	return within(n, func() (net.Conn, error) { return new(net.Dialer).DialContext(ctx, network, address) })
}

func (n namespace) listen(network, address string) (net.Listener, error) {
	return within(n, func() (net.Listener, error) { return net.Listen(network, address) })
}

// within runs f on a thread that has entered the namespace. The thread is never
// unlocked, so the runtime discards it when the goroutine ends.
func within[T any](n namespace, f func() (T, error)) (result T, err error) {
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

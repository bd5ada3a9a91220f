package main

import (
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"sync"
	"syscall"
	"testing"
)

// serveOn runs an engine on a socket that outlives it, with room for one connection that is not accepted.
// While that is taken, Linux drops what is sent to the socket.
func serveOn(t *testing.T, socket *os.File) *httptest.Server {
	if err := syscall.Listen(int(socket.Fd()), 0); err != nil {
		t.Fatal(err)
	}
	listener, err := net.FileListener(socket)
	if err != nil {
		t.Fatal(err)
	}
	return serveEngine(t, listener)
}

// A request that tried the engine itself would run out of time before its connection did.
func TestNoRequestWaitsOutAConnectionThatIsDropped(t *testing.T) {
	t.Parallel()
	port := httptest.NewUnstartedServer(nil).Listener.(*net.TCPListener)
	defer port.Close()
	socket, err := port.File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	awake := serveOn(t, socket)
	g := start(t, port.Addr().String(), "", "--hold", "2m", "--request-timeout", "8s")
	g.ok(t, chatPath, hello)

	awake.Close()
	for range 2 { // the first may meet a connection that is closing
		eventually(t, "a caller in a hurry is turned away", func() bool {
			return g.do(t, chatPath, hello, "Prefer", "wait=0").Error.Code == "engine_asleep"
		})
	}
	var caller sync.WaitGroup
	caller.Go(func() {
		if r := g.do(t, chatPath, hello); r.status != http.StatusOK {
			t.Errorf("got %d: %s", r.status, r.body)
		}
	})
	eventually(t, "it is held", func() bool { return g.metric(t, heldMetric) == 1 })
	serveOn(t, socket)
	caller.Wait()
	if r := g.do(t, chatPath, hello, "Prefer", "wait=0"); r.status != http.StatusOK {
		t.Errorf("awake, it answers %d: %s", r.status, r.body)
	}
}

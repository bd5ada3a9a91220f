package engine

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"testing"
)

// A body whose buffer was reused on its way would hold another caller's conversation.
func TestABodyOutlivesAnEarlyReply(t *testing.T) {
	near, far := net.Pipe()
	defer far.Close()
	transport := Transport()
	transport.Proxy, transport.DialContext = nil, func(context.Context, string, string) (net.Conn, error) { return conn{near}, nil }
	unread := make(chan io.Reader, 1)
	go func() {
		defer close(unread)
		if req, err := http.ReadRequest(bufio.NewReader(far)); err == nil {
			unread <- req.Body
			_, _ = io.WriteString(far, "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\n")
		}
	}()

	mine := strings.Repeat("a", 1<<20)
	resp, err := NewWithTransport("http://engine", "", transport).send(t.Context(), "/tokenize", []string{mine})
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	for range 20 {
		if _, err := newPayload([]string{strings.Repeat("b", len(mine))}); err != nil {
			t.Fatal(err)
		}
	}
	if got, err := io.ReadAll(<-unread); err != nil || string(got) != `["`+mine+`"]` {
		t.Errorf("the server read %d bytes, of which %d are another request's: %v", len(got), strings.Count(string(got), "b"), err)
	}
}

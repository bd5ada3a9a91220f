package engine

import (
	"bufio"
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
)

func overwriteFreeBuffers(t *testing.T, size int) {
	for range 20 {
		if _, err := newRequest(t.Context(), "http://engine", []string{strings.Repeat("b", size)}); err != nil {
			t.Error(err)
		}
	}
}

func TestARedirectSendsTheSameBody(t *testing.T) {
	mine := strings.Repeat("a", 1<<10)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if got, err := io.ReadAll(r.Body); err != nil || string(got) != `["`+mine+`"]` {
			t.Errorf("%s got %.20s: %v", r.URL, got, err)
		}
		if r.URL.Path != "/moved" {
			overwriteFreeBuffers(t, len(mine))
			http.Redirect(w, r, "/moved", http.StatusTemporaryRedirect)
		}
	}))
	defer server.Close()
	resp, err := New(server.URL, "").send(t.Context(), "/tokenize", []string{mine})
	if err != nil {
		t.Fatal(err)
	}
	resp.Body.Close()
}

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
	overwriteFreeBuffers(t, len(mine))
	if got, err := io.ReadAll(<-unread); err != nil || string(got) != `["`+mine+`"]` {
		t.Errorf("the server read %d bytes, of which %d are another request's: %v", len(got), strings.Count(string(got), "b"), err)
	}
}

//go:build linux

package main

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"slices"
	"testing"
)

func TestProxyDialsOnlyTheLab(t *testing.T) {
	service := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.Host+r.URL.Path)
	}))
	defer service.Close()
	// Whatever address is asked for, the connection goes to the test's own server.
	var dialled []string
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		dialled = append(dialled, address)
		return new(net.Dialer).DialContext(ctx, network, service.Listener.Addr().String())
	}
	proxy := newProxy(dial, "10.88.0.1:53", []netip.Prefix{netip.MustParsePrefix("10.96.0.0/16")})

	for _, test := range []struct {
		address, body string
		status        int
	}{
		{"http://10.96.0.7/v1/models", "10.96.0.7/v1/models", http.StatusOK},
		{"http://10.97.0.7/", "lab proxy: 10.97.0.7 is not in the lab, whose networks are [10.96.0.0/16]\n", http.StatusBadGateway},
	} {
		reply := httptest.NewRecorder()
		proxy.ServeHTTP(reply, httptest.NewRequest(http.MethodGet, test.address, nil))
		if reply.Code != test.status || reply.Body.String() != test.body {
			t.Errorf("%s: got %d %q, want %d %q", test.address, reply.Code, reply.Body, test.status, test.body)
		}
	}
	if !slices.Equal(dialled, []string{"10.96.0.7:80"}) {
		t.Errorf("dialled %v", dialled)
	}
}

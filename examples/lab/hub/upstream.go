package main

import (
	"errors"
	"io"
	"log/slog"
	"maps"
	"net/http"
	"net/url"
	"strings"
)

// An upstream passes reads on to a real Hub. It follows redirects itself, since
// pods have neither a route to the Hub's CDN nor the host's CA bundle.
type upstream struct {
	base  *url.URL
	token string // for requests that bring none
}

// These describe a file on the Hub's own reply, but not on the CDN's.
var fileHeaders = []string{"X-Repo-Commit", "X-Linked-Etag", "X-Linked-Size"}

func (u upstream) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	if r.Method != http.MethodGet && r.Method != http.MethodHead {
		http.Error(w, "the lab's hub only reads from "+u.base.Host, http.StatusMethodNotAllowed)
		return
	}
	client := http.Client{CheckRedirect: func(next *http.Request, via []*http.Request) error {
		if len(via) >= 10 {
			return errors.New("too many redirects")
		}
		for _, name := range fileHeaders {
			if value := next.Response.Header.Get(name); value != "" {
				w.Header().Set(name, value)
			}
		}
		if next.URL.Scheme != u.base.Scheme || next.URL.Host != u.base.Host {
			next.Header.Del("Authorization")
		}
		return nil
	}}
	response, err := u.ask(&client, r)
	if err != nil {
		// Its URL may be a signed one.
		if failed, ok := errors.AsType[*url.Error](err); ok {
			err = failed.Err
		}
		slog.Warn("the Hub did not answer", "path", r.URL.Path, "error", err)
		http.Error(w, "the lab's hub cannot reach "+u.base.Host+": "+err.Error(), http.StatusBadGateway)
		return
	}
	defer response.Body.Close()

	maps.Copy(w.Header(), response.Header)
	if next := response.Header.Get("Link"); next != "" {
		w.Header().Set("Link", strings.ReplaceAll(next, u.base.String(), "http://"+r.Host))
	}
	w.WriteHeader(response.StatusCode)
	if _, err := io.Copy(w, response.Body); err != nil {
		panic(http.ErrAbortHandler)
	}
}

func (u upstream) ask(client *http.Client, r *http.Request) (*http.Response, error) {
	request, err := http.NewRequestWithContext(r.Context(), r.Method, u.base.String()+r.URL.RequestURI(), nil)
	if err != nil {
		return nil, err
	}
	request.Header = r.Header.Clone()
	if request.Header.Get("Authorization") == "" && u.token != "" {
		request.Header.Set("Authorization", "Bearer "+u.token)
	}
	return client.Do(request)
}

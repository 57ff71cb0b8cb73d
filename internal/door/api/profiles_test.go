package api

import (
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

func TestAProfileOutlastsTheServersTimeouts(t *testing.T) {
	const timeout, length = 300 * time.Millisecond, 700 * time.Millisecond
	for _, http2 := range []bool{false, true} {
		mux := http.NewServeMux()
		mux.HandleFunc("/{name}", (&Door{stall: stallTimeout, draining: context.Background()}).serveProfile)
		s := httptest.NewUnstartedServer(mux)
		s.EnableHTTP2, s.Config.WriteTimeout = http2, timeout
		s.StartTLS()
		defer s.Close()

		began := time.Now()
		r, _ := http.NewRequestWithContext(t.Context(), http.MethodGet, s.URL+"/profile?seconds=0.7", nil)
		response, err := s.Client().Do(r)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		profile, err := gzip.NewReader(response.Body)
		if err == nil {
			_, err = io.Copy(io.Discard, profile)
		}
		if took := time.Since(began); err != nil || took < length {
			t.Errorf("over %s it has ended after %v: %v", response.Proto, took, err)
		}
	}
}

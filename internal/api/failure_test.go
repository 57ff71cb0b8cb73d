package api

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/patchouli/patchouli/client"
	"github.com/patchouli/patchouli/node"
)

func TestAnUnknownOutcomeIsNeverPassedOffAsAnother(t *testing.T) {
	uncertain := fmt.Errorf("%w: no answer", client.ErrUnknownOutcome)
	for _, err := range []error{uncertain, errors.Join(uncertain, client.ErrNotApplied, node.ErrRefused)} {
		if f := failureOf(err, node.ErrRemoved); f.status != http.StatusGatewayTimeout || f.Outcome != unknown {
			t.Errorf("%v gave %d, %s", err, f.status, f.Outcome)
		}
	}
}

func TestWhichNamesReachANode(t *testing.T) {
	for _, test := range []struct {
		local, listenHost, origin string
		served                    bool
	}{
		{"127.0.1.1", "", "", false},
		{"127.0.1.1", "db.example", "", true},
		{"192.0.2.1", "", "", true},
		{"192.0.2.1", "", "http://db.example", false},
	} {
		ctx := context.WithValue(t.Context(), http.LocalAddrContextKey, &net.TCPAddr{IP: net.ParseIP(test.local)})
		r := httptest.NewRequestWithContext(ctx, http.MethodPost, "http://db.example/v1/plans", nil)
		if test.origin != "" {
			r.Header.Set("Origin", test.origin)
		}
		if err := checkNotFromPage(r, test.listenHost); (err == nil) != test.served {
			t.Errorf("%+v: %v", test, err)
		}
	}
}

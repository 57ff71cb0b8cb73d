// Package outbound is for the HTTP requests that a node sends out of its cluster. They carry
// secrets, and the other end is not trusted: none follows a redirect, and no error repeats
// a URL or what the other end has said.
package outbound

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
)

const maxHeaderSize = 64 << 10

// Client returns one that keeps no connection open.
func Client(transport *http.Transport) *http.Client {
	transport.DisableKeepAlives, transport.DisableCompression, transport.MaxResponseHeaderBytes = true, true, maxHeaderSize
	return &http.Client{Transport: transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
}

// Explain says why a request got no answer.
func Explain(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "it did not answer in time"
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return "its certificate has expired, is for another host, or is not from a trusted authority"
	}
	if op, ok := errors.AsType[*net.OpError](err); ok {
		return op.Error()
	}
	if errors.Is(err, http.ErrSchemeMismatch) {
		return "it does not speak TLS"
	}
	return "it hung up, or did not answer in HTTP"
}

// ExplainStatus says what an answer other than a success was.
func ExplainStatus(code int) string {
	text := strings.TrimSpace(fmt.Sprintf("it answered %d %s", code, http.StatusText(code)))
	if code/100 == 3 {
		text += ", and redirects are not followed"
	}
	return text
}

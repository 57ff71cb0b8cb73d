package server

import (
	"context"
	"time"
)

// withdraw serves for the shutdown delay, while all that can be told go elsewhere.
func (s *Server) withdraw(ctx context.Context) {
	if s.shutdownDelay == 0 {
		return
	}
	if s.http != nil {
		s.http.door.Withdraw()
		s.http.server.SetKeepAlivesEnabled(false)
	}
	if s.resp != nil {
		s.resp.AnnounceClosing(time.Now().Add(s.shutdownDelay))
	}
	select {
	case <-time.After(s.shutdownDelay):
	case <-ctx.Done():
	case <-s.ended:
	}
}

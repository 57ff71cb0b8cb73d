package respserver

import (
	"errors"

	"github.com/patchouli/patchouli/internal/base/request"
	"github.com/patchouli/patchouli/internal/door/access"
)

var (
	noAuth      = failure(access.NoAuthText)
	helloNoAuth = failure(access.NoAuth + " HELLO must be called with the client already authenticated, or with AUTH <user> <pass>")
	wrongUser   = failure("WRONGPASS invalid username-password pair or user is disabled.")
	noPassword  = failure("ERR AUTH <password> called without any password configured for the default user. Are you sure your configuration is correct?")
)

func (c *conn) auth(args [][]byte) []byte {
	if len(args) > 3 {
		return syntaxError
	}
	name, secret := access.DefaultUser, args[len(args)-1]
	if len(args) == 3 {
		name = excerpt(args[1])
	}
	if problem := c.login(name, secret); problem != nil {
		return problem
	}
	if len(args) == 2 && c.server.isOpen() {
		return noPassword
	}
	return ok
}

// login leaves the connection as it was if it fails.
func (c *conn) login(name string, secret []byte) (problem []byte) {
	session, err := c.server.gate.Login(c.requestContext(), name, string(secret))
	switch {
	case err == nil:
		c.change(func(p *profile) { p.session = session })
		return nil
	case !errors.Is(err, access.ErrWrongSecret):
		return failure(request.Unavailable + " the password cannot be checked now: " + err.Error())
	case name == access.DefaultUser && c.server.isOpen(): // as in Redis
		return nil
	default:
		return wrongUser
	}
}

func (s *Server) isOpen() bool {
	_, known := s.gate.Anonymous().RightsNow()
	return known
}

func (c *conn) isKnown() bool {
	_, known := c.session.RightsNow()
	return known
}

func (c *conn) isAdmin() bool {
	rights, _ := c.session.RightsNow()
	return rights.Admin
}

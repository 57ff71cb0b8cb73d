package access

import (
	"sync"

	"github.com/patchouli/patchouli/internal/cluster/layout"
)

// An Idler is a node that may be waiting for a cluster, or may found one.
type Idler interface {
	Idle() bool
	Endow(documents func() []layout.Document)
}

// GuardWhileIdle gives a node that has no cluster, and so no users, FirstAdmin with the
// password, unless that is empty. A cluster that the node founds has the same user from its
// first instant, and so is never open. Call it before the gate is used.
func (g *Gate) GuardWhileIdle(n Idler, password string) {
	g.idle = n.Idle
	g.whileIdle = sync.OnceValue(func() *roster {
		if password == "" {
			return &roster{}
		}
		return &roster{users: map[string]User{FirstAdmin: {Rights: Rights{Admin: true}, Password: hashPassword(password)}}}
	})
	if password != "" {
		n.Endow(func() []layout.Document {
			data, _ := Users.Encode(g.whileIdle().users) // strings and flags always encode
			return []layout.Document{{Name: string(Users), Revision: 1, Data: data}}
		})
	}
}

func (g *Gate) isIdle() bool { return g.idle != nil && g.idle() }

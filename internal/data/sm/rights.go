package sm

import "github.com/patchouli/patchouli/internal/base/request"

// A Right is what a user may do in a namespace. Each includes those before it.
type Right int

// The rights. Administer is not of any one namespace.
const (
	NoRight Right = iota
	Read
	Write
	Administer
)

// A Need is a right in a namespace.
type Need struct {
	Namespace string
	Right     Right
}

// Needs returns what a command needs in its own namespace and in a second, if it names
// one. A command that [Encode] would refuse by its name or arity needs nothing.
func Needs(c request.Command) (own, second Need) {
	if len(c.Args) == 0 {
		return Need{}, Need{}
	}
	cmd := lookup(c.Args[0])
	switch {
	case cmd == nil || !cmd.fitsArity(c.Args):
		return Need{}, Need{}
	case cmd.administers:
		return Need{Right: Administer}, Need{}
	case cmd.isScripting():
		return scriptNeed(cmd, c), Need{}
	case !cmd.Write:
		return Need{c.Namespace, Read}, Need{}
	case cmd.target == nil:
		return Need{c.Namespace, Write}, Need{}
	}
	k, err := cmd.target(&step{command: cmd, namespace: []byte(c.Namespace), args: c.Args})
	if own = (Need{c.Namespace, Write}); err != nil { // so will the command fail
		return own, Need{}
	}
	if cmd.Name == "copy" {
		own.Right = Read
	}
	return own, Need{string(k.Namespace), Write}
}

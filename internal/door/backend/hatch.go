package backend

// A Hatch is embedded in a node.Node. Its one method is unexported, so it lets [Of] reach
// the inside and adds nothing to the public API.
type Hatch struct{ inside Node }

// NewHatch returns a way to inside.
func NewHatch(inside Node) Hatch { return Hatch{inside} }

func (h Hatch) open() Node { return h.inside }

// Of returns the inside of a node.Node.
func Of(n interface{ open() Node }) Node { return n.open() }

package shape

import (
	"fmt"
	"slices"
)

// A Difference is how a type departs from an earlier shape. Each entry begins with its field.
type Difference struct {
	// Conflicts keep the two from ever reading each other's values.
	Conflicts []string
	// Losses would cost saved data if the type had replaced the shape. They are no fault if it
	// descends from another, and the shape is that of a sibling or a later version.
	Losses []string
	// Changes are harmless.
	Changes []string
}

// CompareValue compares the type of a value with an earlier shape.
func (t *Type) CompareValue(earlier Shape) Difference { return t.compare(earlier, false) }

// CompareKey compares the type of a key with an earlier shape.
func (t *Type) CompareKey(earlier Shape) Difference { return t.compare(earlier, true) }

func (t *Type) compare(earlier Shape, isKey bool) Difference {
	c := comparison{Type: t, earlier: earlier, seen: map[pairing]bool{}}
	c.types(pairing{isKey: isKey}, t.root)
	return c.Difference
}

type comparison struct {
	*Type
	Difference
	earlier Shape
	seen    map[pairing]bool
}

// A pairing is a node of the earlier shape, and what stands in its place now.
type pairing struct {
	was, is int
	isKey   bool // it is part of a function's key or a map's
}

func (p pairing) below(was, is int) pairing { return pairing{was, is, p.isKey} }

func note(list *[]string, path, format string, args ...any) {
	*list = append(*list, path+": "+fmt.Sprintf(format, args...))
}

func (c *comparison) types(p pairing, path string) {
	was, is := &c.earlier[p.was], &c.shape[p.is]
	switch {
	case !was.matches(is):
		note(&c.Conflicts, path, "was %v, and is now %v", was, is)
	case is.Bits < was.Bits:
		note(&c.Losses, path, "narrowed from %v to %v", was, is)
	case is.Bits > was.Bits:
		note(&c.Changes, path, "widened from %v to %v", was, is)
	case !c.seen[p]:
		// A struct or interface is reported once, however many fields hold it. The others are
		// marked only on the way down, which is enough to end a recursion.
		c.seen[p] = true
		c.parts(p, was, is, path)
		c.seen[p] = is.Kind == kindStruct || is.Kind == kindInterface
	}
}

func (c *comparison) parts(p pairing, was, is *node, path string) {
	switch is.Kind {
	case kindPointer:
		c.types(p.below(was.Elem, is.Elem), path)
	case kindSlice, kindArray:
		c.types(p.below(was.Elem, is.Elem), path+"[]")
	case kindMap:
		c.types(pairing{was.Key, is.Key, true}, path+"[key]")
		c.types(p.below(was.Elem, is.Elem), path+"[]")
	case kindStruct:
		c.fields(p, was, is, path)
	case kindInterface:
		c.variants(p, was, is, path)
	}
}

// missing returns the members that n has and other lacks.
func (n *node) missing(other *node) (members []member) {
	for _, m := range n.Members {
		if _, kept := other.find(m.Name); !kept {
			members = append(members, m)
		}
	}
	return members
}

func (c *comparison) fields(p pairing, was, is *node, path string) {
	gone := was.missing(is)
	for _, m := range gone {
		if p.isKey {
			note(&c.Losses, path+"."+m.Name, "removed from a key, so what was saved under it cannot be found")
		} else {
			note(&c.Changes, path+"."+m.Name, "removed")
		}
	}
	for i, m := range is.Members {
		f := c.bindings[p.is].fields[i]
		alike := slices.IndexFunc(gone, func(old member) bool { return c.earlier[old.Type].matches(&c.shape[m.Type]) })
		switch j, existed := was.find(m.Name); {
		case existed:
			c.types(p.below(was.Members[j].Type, m.Type), path+"."+f.goName)
		case alike >= 0 && !f.isNew:
			note(&c.Losses, path+"."+f.goName, "added while %s went; if that is a rename, tag it `fallback:%q`, and if not, `fallback:\"%s,new\"`",
				gone[alike].Name, gone[alike].Name, f.name)
		case f.name != f.goName:
			note(&c.Changes, path+"."+f.goName, "added as %s", f.name)
		default:
			note(&c.Changes, path+"."+f.goName, "added")
		}
	}
}

func (c *comparison) variants(p pairing, was, is *node, path string) {
	for _, m := range was.missing(is) {
		note(&c.Changes, path+variantStep(m.Name), "removed, so what was saved with it is a miss")
	}
	for _, m := range is.Members {
		if j, existed := was.find(m.Name); existed {
			c.types(p.below(was.Members[j].Type, m.Type), path+variantStep(m.Name))
		} else {
			note(&c.Changes, path+variantStep(m.Name), "added")
		}
	}
}

// Package glob matches byte strings against the patterns of KEYS and SCAN.
//
// A star matches any run of bytes, a question mark any one byte, and brackets
// one byte of a class such as [a-c] or [^x]. A backslash quotes the next byte.
// Every pattern is valid: as in Valkey, an open class ends with the pattern.
package glob

// Match reports whether the pattern matches all of name, in time proportional
// to the product of their lengths at worst.
func Match(pattern, name []byte) bool {
	if len(name) == 0 {
		// Valkey matches the empty name with one star, but not with more.
		return len(pattern) == 0 || string(pattern) == "*"
	}
	// Only the latest star is ever retried: whatever an earlier one could
	// swallow, it can swallow too.
	afterStar, swallowed := -1, 0
	p := 0
	for n := 0; n < len(name); {
		if p < len(pattern) {
			if pattern[p] == '*' {
				p++
				afterStar, swallowed = p, n
				continue
			}
			if width, ok := matchByte(pattern[p:], name[n]); ok {
				p += width
				n++
				continue
			}
		}
		if afterStar < 0 {
			return false
		}
		swallowed++
		p, n = afterStar, swallowed
	}
	for p < len(pattern) && pattern[p] == '*' {
		p++
	}
	return p == len(pattern)
}

// matchByte matches b against the term that opens the pattern.
func matchByte(pattern []byte, b byte) (width int, ok bool) {
	switch {
	case pattern[0] == '?':
		return 1, true
	case pattern[0] == '[':
		return matchClass(pattern, b)
	case pattern[0] == '\\' && len(pattern) > 1:
		return 2, pattern[1] == b
	default:
		return 1, pattern[0] == b
	}
}

func matchClass(pattern []byte, b byte) (width int, ok bool) {
	rest := pattern[1:]
	negated := len(rest) > 0 && rest[0] == '^'
	if negated {
		rest = rest[1:]
	}
	for len(rest) > 0 && rest[0] != ']' {
		from, to, size := rest[0], rest[0], 1
		if rest[0] == '\\' && len(rest) > 1 {
			from, to, size = rest[1], rest[1], 2
		} else if len(rest) > 2 && rest[1] == '-' {
			to, size = rest[2], 3
		}
		ok = ok || min(from, to) <= b && b <= max(from, to)
		rest = rest[size:]
	}
	return min(len(pattern)-len(rest)+1, len(pattern)), ok != negated
}

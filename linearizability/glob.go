package linearizability

// matchesGlob reports whether text matches a pattern of KEYS and MATCH: * is any
// bytes, ? is one, [a-c] and [^a-c] are classes, and a backslash escapes.
func matchesGlob(pattern, text string) bool {
	// reached[i] says that the pattern so far matches text[:i].
	reached := make([]bool, len(text)+1)
	reached[0] = true
	for pattern != "" {
		if pattern[0] == '*' {
			for i := range len(text) {
				reached[i+1] = reached[i+1] || reached[i]
			}
			pattern = pattern[1:]
			continue
		}
		for i := len(text); i > 0; i-- {
			fits, _ := matchByte(pattern, text[i-1])
			reached[i] = fits && reached[i-1]
		}
		reached[0] = false
		_, pattern = matchByte(pattern, 0)
	}
	return reached[len(text)]
}

// matchByte matches b against the start of a pattern, and returns the rest.
func matchByte(pattern string, b byte) (fits bool, rest string) {
	switch {
	case pattern[0] == '?':
		return true, pattern[1:]
	case pattern[0] == '\\' && len(pattern) > 1:
		return pattern[1] == b, pattern[2:]
	case pattern[0] != '[':
		return pattern[0] == b, pattern[1:]
	case len(pattern) > 1 && pattern[1] == '^':
		fits, rest = matchClass(pattern[2:], b)
		return !fits, rest
	default:
		return matchClass(pattern[1:], b)
	}
}

func matchClass(class string, b byte) (fits bool, rest string) {
	for class != "" {
		switch {
		case class[0] == ']':
			return fits, class[1:]
		case class[0] == '\\' && len(class) > 1:
			fits, class = fits || class[1] == b, class[2:]
		case len(class) > 2 && class[1] == '-':
			fits, class = fits || min(class[0], class[2]) <= b && b <= max(class[0], class[2]), class[3:]
		default:
			fits, class = fits || class[0] == b, class[1:]
		}
	}
	return fits, ""
}

package dumpdir

import (
	"crypto/sha256"
	"fmt"
	"strings"
	"time"
)

const (
	timeLayout = "20060102T150405.000Z"
	fileSuffix = ".dump"
	// With the time and the suffix, this is within the 143 bytes of the strictest disks.
	maxStem = 112
	// hashSize is in bytes, and takes twice as many digits.
	hashSize = 16
)

// stem is what the names of a series begin with. No other series has the same, even if
// case is ignored.
func (s Series) stem() string {
	var parts []string
	if s.Label != "" {
		parts = append(parts, escape(s.Label))
	}
	if s.Selection.Namespace != "" {
		parts = append(parts, "ns="+escape(s.Selection.Namespace))
	}
	switch sel := s.Selection; {
	case sel.Exact:
		parts = append(parts, "key="+escape(sel.Pattern))
	case sel.Pattern != "":
		parts = append(parts, "pattern="+escape(sel.Pattern))
	case sel.Namespace == "":
		parts = append(parts, "all")
	}
	stem := strings.Join(parts, ",")
	if len(stem) > maxStem {
		hash := sha256.Sum256([]byte(stem))
		stem = fmt.Sprintf("%s~%x", stem[:maxStem-2*hashSize-1], hash[:hashSize])
	}
	return stem
}

// escape leaves only bytes that mean nothing to any file system or shell.
func escape(text string) string {
	var b strings.Builder
	for i, c := range []byte(text) {
		if 'a' <= c && c <= 'z' || '0' <= c && c <= '9' || c == '_' || c == '-' && i > 0 {
			b.WriteByte(c)
		} else {
			fmt.Fprintf(&b, "%%%02x", c)
		}
	}
	return b.String()
}

func fileName(stem string, at time.Time) string {
	return stem + "@" + at.UTC().Format(timeLayout) + fileSuffix
}

// isFileOf reports whether fileName can have made the name from that stem.
func isFileOf(stem, name string) bool {
	at, err := time.Parse(timeLayout, strings.TrimSuffix(strings.TrimPrefix(name, stem+"@"), fileSuffix))
	return err == nil && name == fileName(stem, at)
}

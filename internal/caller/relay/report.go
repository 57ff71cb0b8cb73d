package relay

import (
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"
)

// MaxClientName bounds the name under which a client reports, in bytes.
const MaxClientName = 128

// CheckClientName says why a name will not do.
func CheckClientName(name string) error {
	if name == "" || len(name) > MaxClientName || !utf8.ValidString(name) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("a client's name is 1 to %d bytes of UTF-8, without control characters", MaxClientName)
	}
	return nil
}

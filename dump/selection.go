package dump

import (
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/internal/base/glob"
	"github.com/patchouli/patchouli/internal/base/request"
)

const maxPatternSize = 4 << 10

// A Selection says which keys to dump or restore. The zero value is all.
type Selection struct {
	// Namespace is empty for every namespace.
	Namespace string
	// Pattern is a Redis glob pattern, or empty for every key.
	Pattern string
	// Exact makes Pattern the name of one key.
	Exact bool
}

// Check says why no key can be selected so.
func (s Selection) Check() error {
	switch {
	case s.Exact && len(s.Pattern) > request.MaxKeySize:
		return fmt.Errorf("the key is longer than %d bytes", request.MaxKeySize)
	case !s.Exact && len(s.Pattern) > maxPatternSize:
		return fmt.Errorf("the pattern is longer than %d bytes", maxPatternSize)
	case s.Namespace == "":
		return nil
	default:
		return checkNamespace(s.Namespace)
	}
}

func checkNamespace(name string) error {
	if name == "" || len(name) > request.MaxNamespaceSize {
		return fmt.Errorf("a namespace's name has 1 to %d bytes, not %d", request.MaxNamespaceSize, len(name))
	}
	if name[0] == 0 {
		return errors.New("a namespace's name cannot begin with a zero byte")
	}
	return nil
}

func (s Selection) has(k keyName) bool {
	switch {
	case s.Namespace != "" && s.Namespace != k.namespace:
		return false
	case s.Exact:
		return s.Pattern == k.key
	default:
		return s.Pattern == "" || glob.Match([]byte(s.Pattern), []byte(k.key))
	}
}

// String describes the selection in words, with the names quoted.
func (s Selection) String() string {
	where := "every namespace"
	if s.Namespace != "" {
		where = fmt.Sprintf("namespace %q", s.Namespace)
	}
	switch {
	case s.Exact:
		return fmt.Sprintf("key %q in %s", s.Pattern, where)
	case s.Pattern != "":
		return fmt.Sprintf("pattern %q in %s", s.Pattern, where)
	default:
		return where
	}
}

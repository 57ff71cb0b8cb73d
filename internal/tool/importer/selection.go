package importer

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/patchouli/patchouli/internal/base/request"
)

// A Selection chooses keys, and says where they go.
type Selection struct {
	// A key must begin with one of Include, if there are any, and with none of Exclude.
	Include, Exclude []string
	// Namespaces maps the databases to import to their namespaces. If it is
	// empty, each database that has keys goes to the namespace of its own name.
	Namespaces map[string]string
}

func (s Selection) check() error {
	sources := map[string]string{}
	for _, db := range slices.Sorted(maps.Keys(s.Namespaces)) {
		namespace := s.Namespaces[db]
		if namespace == "" || namespace[0] == 0 || len(namespace) > request.MaxNamespaceSize {
			return fmt.Errorf("%s is no namespace: a name has 1 to %d bytes, and the first is not zero", quote(namespace), request.MaxNamespaceSize)
		}
		if other, taken := sources[namespace]; taken {
			return fmt.Errorf("databases %q and %q cannot both go into namespace %q", other, db, namespace)
		}
		sources[namespace] = db
	}
	return nil
}

func (s Selection) namespace(db string) string { return cmp.Or(s.Namespaces[db], db) }

func (s Selection) has(name string) bool {
	begins := func(prefix string) bool { return strings.HasPrefix(name, prefix) }
	return (len(s.Include) == 0 || slices.ContainsFunc(s.Include, begins)) && !slices.ContainsFunc(s.Exclude, begins)
}

// prefixes returns Include without those that another covers.
func (s Selection) prefixes() (distinct []string) {
	for _, prefix := range slices.Sorted(slices.Values(s.Include)) {
		if len(distinct) == 0 || !strings.HasPrefix(prefix, distinct[len(distinct)-1]) {
			distinct = append(distinct, prefix)
		}
	}
	return distinct
}

var globEscaper = strings.NewReplacer(`\`, `\\`, `*`, `\*`, `?`, `\?`, `[`, `\[`)

// pattern matches at least the selected keys.
func (s Selection) pattern() string {
	const maxPrefix = 1024
	if prefixes := s.prefixes(); len(prefixes) == 1 && len(prefixes[0]) <= maxPrefix {
		return globEscaper.Replace(prefixes[0]) + "*"
	}
	return "*"
}

package config

import (
	"fmt"
	"strings"

	"github.com/alecthomas/kong"
)

var separators = strings.NewReplacer("-", "", "_", "")

// fold makes quota, MAX_MEMORY and maxMemory the same.
func fold(name string) string { return strings.ToLower(separators.Replace(name)) }

// find returns nil if no flag has the name, however it is spelled.
func (s *Sources) find(name string) *kong.Flag {
	for _, flag := range s.flags {
		if fold(flag.Name) == fold(name) {
			return flag
		}
	}
	return nil
}

// nearest returns the flag that a wrong name may stand for, or nil: one that is a slip or
// two away, or else the first that it is the beginning of.
func (s *Sources) nearest(name string) (best *kong.Flag) {
	const maxSlips = 2
	name = fold(name)
	least := min(maxSlips, len(name)/2) + 1
	for _, flag := range s.flags {
		if d := editDistance(name, fold(flag.Name)); d < least {
			best, least = flag, d
		}
	}
	for _, flag := range s.flags {
		if best == nil && len(name) > maxSlips && strings.HasPrefix(fold(flag.Name), name) {
			best = flag
		}
	}
	return best
}

// editDistance counts the bytes to insert, delete or replace that turn a into b.
func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0] = i + 1
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// An unknownName is one that is no setting. Its suggestion may be empty.
type unknownName struct{ name, suggestion string }

func (u unknownName) Error() string {
	if u.suggestion == "" {
		return fmt.Sprintf("%.60q is not a setting", u.name)
	}
	return fmt.Sprintf("%.60q is not a setting; did you mean %q?", u.name, u.suggestion)
}

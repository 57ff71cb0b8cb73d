package config

import (
	"fmt"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const prefix = "PATCHOULI_"

// Variable returns the name of a flag's variable.
func Variable(flag *kong.Flag) string {
	return prefix + strings.ToUpper(strings.ReplaceAll(flag.Name, "-", "_"))
}

func (s *Sources) readVariables(environment []string) error {
	for _, pair := range slices.Sorted(slices.Values(environment)) {
		name, text, _ := strings.Cut(pair, "=")
		setting, ours := strings.CutPrefix(name, prefix)
		if !ours {
			continue
		}
		flag := s.find(setting)
		if flag == nil || Variable(flag) != name {
			stranger := unknownName{name: name}
			if near := s.nearest(setting); near != nil {
				stranger.suggestion = Variable(near)
			}
			s.strangers = append(s.strangers, stranger)
			continue
		}
		text = strings.TrimSpace(text)
		if err := checkValue(flag, text); err != nil {
			return fmt.Errorf("%s: %w", name, err)
		}
		s.offer(flag, given{text: text, place: name})
	}
	return nil
}

// Warnings names the variables that have the prefix and are no setting, but for the
// expected ones. They are no errors, since Kubernetes makes such names for a service
// called patchouli. Their values, which may be secrets, are not kept.
func (s *Sources) Warnings(expected ...string) (warnings []string) {
	for _, stranger := range s.strangers {
		if !slices.Contains(expected, stranger.name) {
			warnings = append(warnings, stranger.Error())
		}
	}
	return warnings
}

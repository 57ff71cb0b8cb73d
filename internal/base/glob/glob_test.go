package glob

import (
	"regexp"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

// The expectations are what Valkey 9.1 answers to KEYS.
func TestOddPatterns(t *testing.T) {
	const names = `-[\]^ab`
	for pattern, want := range map[string]string{
		``: ``, `**`: names, `?*`: names, `[`: ``, `[a`: `a`, `[]`: ``, `[]a]`: ``, `[^`: names, `[^]`: names,
		`[a-]`: `]^a`, `[a-]]`: `]^a`, `[b-a]`: `ab`, `\`: `\`, `[\`: `\`, `[\]]`: `]`, `[a-`: `-a`,
		`[\a-b]`: `-ab`, `[^a`: `-[\]^b`,
	} {
		var got []byte
		for _, name := range []byte(names) {
			if Match([]byte(pattern), []byte{name}) {
				got = append(got, name)
			}
		}
		if string(got) != want {
			t.Errorf("%q matches %q, want %q", pattern, got, want)
		}
	}
	for pattern, want := range map[string]bool{"": true, "*": true, "**": false, "?": false} {
		if Match([]byte(pattern), nil) != want {
			t.Errorf("%q matching the empty name is not %t", pattern, want)
		}
	}
}

func TestAgreesWithRegexp(t *testing.T) {
	toRegexp := strings.NewReplacer(`\*`, `\*`, "*", ".*", "?", ".")
	terms := rapid.SliceOfN(rapid.SampledFrom([]string{"a", "b", "*", "?", "[ab]", "[^a]", "[a-c]", `\*`}), 0, 6)
	rapid.Check(t, func(t *rapid.T) {
		pattern := strings.Join(terms.Draw(t, "terms"), "")
		oracle := regexp.MustCompile("^" + toRegexp.Replace(pattern) + "$")
		for range 20 {
			name := rapid.SliceOfN(rapid.SampledFrom([]byte("abc*")), 1, 7).Draw(t, "name")
			if got := Match([]byte(pattern), name); got != oracle.Match(name) {
				t.Fatalf("%q matching %q is %t", pattern, name, got)
			}
		}
	})
}

// A matcher that retries every star would not finish.
func TestManyStars(t *testing.T) {
	if Match([]byte(strings.Repeat("a*", 100)+"b"), []byte(strings.Repeat("a", 1000))) {
		t.Error("matched a name without b")
	}
}

// Package config lets variables and a file give the flags of a kong command.
//
// The command's flags are the one definition: each is also a variable, and a setting in
// the XML or YAML file that the flag "config" names. A flag overrides a variable, which
// overrides the file, which overrides a default. Every value goes through its flag's own
// parser, even one that is overridden, and an error names its place.
//
// Two tags on a flag count here. With list:"" a file may give several values, which are
// joined by commas. With path:"" a relative path in a file starts at that file's folder.
package config

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

const fileFlag = "config"

// Sources knows where each setting of a command came from.
type Sources struct {
	flags []*kong.Flag
	given map[*kong.Flag]given
	// strangers are the variables that have the prefix, and are no setting.
	strangers []unknownName
}

// given is a setting's value, and the flag, variable or line that has it.
type given struct {
	text, place string
	byFlag      bool
}

// Resolve reads the variables and the file, and has kong take from them the flags that the
// command line leaves out. Call it from the command's BeforeResolve hook. The environment
// is as os.Environ returns it.
func Resolve(ctx *kong.Context, environment []string) (*Sources, error) {
	s := &Sources{flags: ctx.Selected().Flags, given: map[*kong.Flag]given{}}
	if err := s.readFlags(ctx); err != nil {
		return nil, err
	}
	if err := s.readVariables(environment); err != nil {
		return nil, err
	}
	if path, ok := s.given[s.find(fileFlag)]; ok {
		if err := s.readFile(path); err != nil {
			return nil, err
		}
	}
	ctx.AddResolver(kong.ResolverFunc(func(_ *kong.Context, _ *kong.Path, flag *kong.Flag) (any, error) {
		if value, ok := s.given[flag]; ok {
			return value.text, nil
		}
		return nil, nil
	}))
	return s, s.checkRequired()
}

// readFlags lets the last of a repeated flag count, as in every other command, unless it
// is a list and so looks as if it would add up.
func (s *Sources) readFlags(ctx *kong.Context) error {
	for _, step := range ctx.Path {
		flag := step.Flag
		if flag == nil {
			continue
		}
		if _, repeated := s.given[flag]; repeated && isList(flag) {
			return fmt.Errorf("--%s is given twice: give it once, with commas between its entries", flag.Name)
		}
		s.given[flag] = given{text: fmt.Sprint(ctx.FlagValue(flag)), place: "--" + flag.Name, byFlag: true}
	}
	return nil
}

// offer takes a value unless a source of higher precedence, read earlier, has given one.
func (s *Sources) offer(flag *kong.Flag, value given) {
	if _, overridden := s.given[flag]; !overridden {
		s.given[flag] = value
	}
}

func (s *Sources) checkRequired() error {
	for _, flag := range s.flags {
		if _, ok := s.given[flag]; ok || !flag.Required {
			continue
		}
		problem := fmt.Sprintf("--%s is required, or else %s or %[1]q in the --%[3]s file", flag.Name, Variable(flag), fileFlag)
		if i := slices.IndexFunc(s.strangers, func(u unknownName) bool { return u.suggestion == Variable(flag) }); i >= 0 {
			problem += "; " + s.strangers[i].Error()
		}
		return errors.New(problem)
	}
	return nil
}

func isList(flag *kong.Flag) bool { return flag.Tag.Has("list") }

var errEmpty = errors.New("the value is empty: give one, or leave the setting out")

// checkValue runs the flag's parser, and changes nothing. An empty value is not taken for
// none, since a template that lost its "join" would then found a cluster.
func checkValue(flag *kong.Flag, text string) error {
	if text == "" {
		return errEmpty
	}
	value := &kong.DecodeContext{Value: flag.Value, Scan: kong.Scan().PushTyped(text, kong.FlagValueToken)}
	return flag.Mapper.Decode(value, reflect.New(flag.Target.Type()).Elem())
}

// A Setting is a value in effect, and the flag, variable or line that it came from.
type Setting struct{ Name, Value, Source string }

// Effective returns the settings that are given or have a default, once kong has parsed.
func (s *Sources) Effective() (settings []Setting) {
	for _, flag := range s.flags {
		source := "default"
		if value, ok := s.given[flag]; ok {
			source = value.place
		} else if !flag.HasDefault {
			continue
		}
		settings = append(settings, Setting{flag.Name, fmt.Sprint(flag.Target.Interface()), source})
	}
	return settings
}

var flagInText = regexp.MustCompile(`--[a-z-]+`)

// Locate adds to an error that speaks of flags the places of those which were really given
// by a variable or the file. It returns nil for nil.
func (s *Sources) Locate(err error) error {
	if err == nil {
		return nil
	}
	var places []string
	for _, name := range flagInText.FindAllString(err.Error(), -1) {
		value, ok := s.given[s.find(name)]
		if place := name + " is from " + value.place; ok && !value.byFlag && !slices.Contains(places, place) {
			places = append(places, place)
		}
	}
	if len(places) == 0 {
		return err
	}
	return fmt.Errorf("%w (%s)", err, strings.Join(places, ", "))
}

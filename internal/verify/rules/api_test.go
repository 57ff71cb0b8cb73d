package rules

import (
	"flag"
	"fmt"
	"go/types"
	"io/fs"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const (
	checkout = "../../.."
	listing  = "testdata/api.txt"
)

var update = flag.Bool("update", false, "add the new exported names to "+listing)

// unnameable matches a type of ours that a user cannot write: an internal or an unexported one.
var unnameable = regexp.MustCompile(regexp.QuoteMeta(module) + `((\w+/)*internal/|[\w/]+\.[a-z_])`)

func TestThePublicAPIIsAsListed(t *testing.T) {
	var actual []string
	for _, p := range load(t, packages.NeedSyntax|packages.NeedTypes, publicPackages(t)...) {
		for _, line := range describe(p.Types) {
			if unnameable.MatchString(line) {
				t.Errorf("a user cannot name a type in %s", shorten(p.Types, line))
			}
			actual = append(actual, shorten(p.Types, line))
		}
	}
	text, err := os.ReadFile(listing)
	if err != nil {
		t.Fatal(err)
	}
	listed := strings.FieldsFunc(string(text), func(r rune) bool { return r == '\n' || r == '\r' })
	for _, line := range without(listed, actual) {
		t.Errorf("gone or changed, which breaks its users: %s", line)
	}
	added := without(actual, listed)
	if *update && !t.Failed() {
		all := slices.Sorted(slices.Values(slices.Concat(listed, added)))
		if err := os.WriteFile(listing, []byte(strings.Join(all, "\n")+"\n"), 0o644); err != nil {
			t.Fatal(err)
		}
		return
	}
	for _, line := range added {
		t.Errorf("not listed; if it is to be kept for ever, run this test with -update: %s", line)
	}
}

func TestAnInternalTypeInASignatureIsNoticed(t *testing.T) {
	lines := describe(load(t, packages.NeedSyntax|packages.NeedTypes, "internal/caller/attach")[0].Types)
	if len(lines) != 1 || !unnameable.MatchString(lines[0]) {
		t.Fatalf("%q", lines)
	}
}

func without(lines, others []string) []string {
	return slices.DeleteFunc(slices.Clone(lines), func(line string) bool { return slices.Contains(others, line) })
}

// publicPackages reads the folders itself, so that go test sees a new file and drops its cached result.
func publicPackages(t *testing.T) (names []string) {
	t.Helper()
	notPublic := []string{"internal", "testdata", "cmd", "examples", "bench", "stock"}
	err := fs.WalkDir(os.DirFS(checkout), ".", func(file string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil || file == ".":
			return err
		case entry.IsDir() && (slices.Contains(notPublic, entry.Name()) || strings.HasPrefix(entry.Name(), ".")):
			return fs.SkipDir
		case strings.HasSuffix(file, ".go") && !strings.HasSuffix(file, "_test.go"):
			names = append(names, path.Dir(file))
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	slices.Sort(names)
	return slices.Compact(names)
}

func shorten(p *types.Package, line string) string {
	line = strings.ReplaceAll(strings.ReplaceAll(line, p.Path()+".", ""), module, "")
	return strings.TrimPrefix(p.Path(), module) + ": " + line
}

// describe gives a line for each thing that a user's code can depend on.
func describe(p *types.Package) (lines []string) {
	for _, name := range p.Scope().Names() {
		o := p.Scope().Lookup(name)
		if !o.Exported() {
			continue
		}
		switch o := o.(type) {
		case *types.Const:
			lines = append(lines, fmt.Sprintf("const %s %s = %s", name, o.Type(), o.Val().ExactString()))
		case *types.Var:
			lines = append(lines, fmt.Sprintf("var %s %s", name, spell(o.Type())))
		case *types.Func:
			lines = append(lines, "func "+name+parameters(o.Signature().TypeParams())+signature(o.Signature()))
		case *types.TypeName:
			lines = append(lines, describeType(o)...)
		}
	}
	return lines
}

func describeType(o *types.TypeName) (lines []string) {
	named, ok := o.Type().(*types.Named)
	if !ok {
		return []string{fmt.Sprintf("type %s = %s", o.Name(), types.Unalias(o.Type()))}
	}
	head := "type " + o.Name() + parameters(named.TypeParams())
	switch under := named.Underlying().(type) {
	case *types.Struct:
		lines = append(lines, head+" struct")
		for _, field := range fieldsOf(under) {
			lines = append(lines, head+" field "+field)
		}
	case *types.Interface:
		// One line, since a further method breaks whoever implements it.
		var methods []string
		for m := range under.Methods() {
			if m.Exported() {
				methods = append(methods, m.Name()+signature(m.Signature()))
			}
		}
		if len(methods) < under.NumMethods() {
			methods = append(methods, "sealed")
		}
		return []string{fmt.Sprintf("%s interface { %s }", head, strings.Join(methods, "; "))}
	case *types.Signature:
		// A function of unexported parameters, such as an option, is opaque.
		if text := spell(under); unnameable.MatchString(text) && !strings.Contains(text, "internal/") {
			lines = append(lines, head+" opaque")
		} else {
			lines = append(lines, head+" "+text)
		}
	default:
		lines = append(lines, head+" "+spell(under))
	}
	ofValue := types.NewMethodSet(named)
	for m := range types.NewMethodSet(types.NewPointer(named)).Methods() {
		if f := m.Obj().(*types.Func); f.Exported() {
			receiver := "*" + o.Name()
			if ofValue.Lookup(f.Pkg(), f.Name()) != nil {
				receiver = o.Name()
			}
			lines = append(lines, fmt.Sprintf("%s method (%s) %s%s", head, receiver, f.Name(), signature(f.Signature())))
		}
	}
	return lines
}

// fieldsOf includes what an unexported embedded struct promotes.
func fieldsOf(s *types.Struct) (fields []string) {
	for i := range s.NumFields() {
		field := s.Field(i)
		if field.Exported() {
			name := field.Name()
			if field.Embedded() {
				name = "(embedded)"
			}
			fields = append(fields, strings.TrimSpace(fmt.Sprint(name, " ", spell(field.Type()), " ", s.Tag(i))))
			continue
		}
		inner := field.Type().Underlying()
		if pointer, ok := inner.(*types.Pointer); ok {
			inner = pointer.Elem().Underlying()
		}
		if inner, ok := inner.(*types.Struct); ok && field.Embedded() {
			fields = append(fields, fieldsOf(inner)...)
		}
	}
	return fields
}

func parameters(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var all []string
	for p := range list.TypeParams() {
		all = append(all, fmt.Sprint(p, " ", p.Constraint()))
	}
	return "[" + strings.Join(all, ", ") + "]"
}

func spell(t types.Type) string {
	if s, ok := t.(*types.Signature); ok {
		return "func" + signature(s)
	}
	return t.String()
}

// signature leaves out the names of parameters and results, which are free to change.
func signature(s *types.Signature) string {
	spellAll := func(tuple *types.Tuple) (all []string) {
		for v := range tuple.Variables() {
			all = append(all, spell(v.Type()))
		}
		return all
	}
	in, out := spellAll(s.Params()), spellAll(s.Results())
	if last := len(in) - 1; s.Variadic() {
		in[last] = "..." + strings.TrimPrefix(in[last], "[]")
	}
	results := strings.Join(out, ", ")
	if len(out) > 1 {
		results = "(" + results + ")"
	}
	return strings.TrimSpace("(" + strings.Join(in, ", ") + ") " + results)
}

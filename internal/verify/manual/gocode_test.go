package manual

import (
	"go/ast"
	"go/doc"
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// eachGoFile parses those files of the checkout that are wanted.
func eachGoFile(t *testing.T, wanted func(path string) bool, visit func(source []byte, file *ast.File)) {
	t.Helper()
	files := os.DirFS(checkout)
	succeeds(t, fs.WalkDir(files, ".", func(path string, entry fs.DirEntry, err error) error {
		if path == ".git" && entry.IsDir() {
			return fs.SkipDir
		}
		if err != nil || !strings.HasSuffix(path, ".go") || !wanted(path) {
			return err
		}
		source, err := fs.ReadFile(files, path)
		succeeds(t, err)
		file, err := parser.ParseFile(token.NewFileSet(), path, source, parser.ParseComments|parser.SkipObjectResolution)
		succeeds(t, err)
		visit(source, file)
		return nil
	}))
}

// unspaced keeps the lines of code, but not its indentation, alignment or blank lines.
func unspaced(code string) string {
	var lines strings.Builder
	for line := range strings.Lines(code) {
		if words := strings.Fields(line); len(words) > 0 {
			lines.WriteString("\n" + strings.Join(words, " ") + "\n")
		}
	}
	return lines.String()
}

// isExcerpt lets a line "// ..." skip any others.
func isExcerpt(excerpt, source string) (found bool) {
	for part := range strings.SplitSeq(excerpt, unspaced("// ...")) {
		if _, source, found = strings.Cut(source, part); !found {
			break
		}
	}
	return found
}

func TestGoBlocksAreExcerptsOfCodeThatRuns(t *testing.T) {
	var sources []string
	runs := func(path string) bool {
		return strings.HasSuffix(path, "_test.go") || strings.HasPrefix(path, "examples/")
	}
	eachGoFile(t, runs, func(source []byte, file *ast.File) {
		for _, example := range doc.Examples(file) {
			if example.Output == "" && !example.EmptyOutput { // so go test only compiles it
				clear(source[example.Code.Pos()-file.FileStart : example.Code.End()-file.FileStart])
			}
		}
		sources = append(sources, unspaced(string(source)))
	})
	for _, page := range allPages(t) {
		for _, block := range page.Blocks {
			excerpt := unspaced(block.Text)
			if block.Language == "go" && !slices.ContainsFunc(sources, func(s string) bool { return isExcerpt(excerpt, s) }) {
				t.Errorf("%s: no test or example that runs has this code:\n%s", block.Where, block.Text)
			}
		}
	}
}

func TestGoNamesExist(t *testing.T) {
	declared, anywhere := map[string]map[string]bool{}, map[string]bool{}
	public := func(path string) bool {
		return !strings.HasSuffix(path, "_test.go") && !strings.Contains(path, "internal/")
	}
	eachGoFile(t, public, func(_ []byte, file *ast.File) {
		if declared[file.Name.Name] == nil {
			declared[file.Name.Name] = map[string]bool{}
		}
		ast.Inspect(file, func(n ast.Node) bool {
			for _, name := range namesDeclaredBy(n) {
				declared[file.Name.Name][name.Name], anywhere[name.Name] = true, true
			}
			return true
		})
	})
	qualified := regexp.MustCompile(`(?:^|[^\w.])([a-z]+)((?:\.[A-Z]\w*)+)`)
	callOrError := regexp.MustCompile(`^(?:([A-Z][a-z]\w*)\(.*|(Err[A-Z]\w*))$`)
	for _, page := range allPages(t) {
		for _, span := range page.Spans {
			for _, found := range qualified.FindAllStringSubmatch(span.Text, -1) {
				for name := range strings.SplitSeq(found[2][1:], ".") {
					if names := declared[found[1]]; names != nil && !names[name] {
						t.Errorf("%s: package %s has no %s", span.Where, found[1], name)
					}
				}
			}
			if found := callOrError.FindStringSubmatch(span.Text); found != nil && !anywhere[found[1]+found[2]] {
				t.Errorf("%s: no public package has %s", span.Where, span.Text)
			}
		}
	}
}

func namesDeclaredBy(n ast.Node) []*ast.Ident {
	switch n := n.(type) {
	case *ast.FuncDecl:
		return []*ast.Ident{n.Name}
	case *ast.TypeSpec:
		return []*ast.Ident{n.Name}
	case *ast.ValueSpec:
		return n.Names
	case *ast.Field:
		return n.Names
	default:
		return nil
	}
}

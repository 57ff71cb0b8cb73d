package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"testing"

	"golang.org/x/tools/go/packages"
)

// What would take the client past its host.Host, besides all that the core must not do.
var unhosted = []string{"context.WithTimeout", "context.WithDeadline", "context.AfterFunc", "crypto/rand.Text", "crypto/rand.Read"}

func TestTheClientGoesThroughItsHost(t *testing.T) {
	p := load(t, packages.NeedImports|packages.NeedSyntax|packages.NeedTypes|packages.NeedTypesInfo, "client")[0]
	for _, file := range p.Syntax {
		for node := range ast.Preorder(file) {
			offence := offenceOf(node, p.TypesInfo)
			if name, ok := node.(*ast.Ident); ok {
				if f, ok := p.TypesInfo.Uses[name].(*types.Func); ok && slices.Contains(unhosted, f.FullName()) {
					offence = "calls " + f.FullName()
				}
			}
			if offence != "" {
				t.Errorf("%s: %s", p.Fset.Position(node.Pos()), offence)
			}
		}
	}
}

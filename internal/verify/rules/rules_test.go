package rules

import (
	"go/ast"
	"go/types"
	"slices"
	"strings"
	"testing"

	"golang.org/x/tools/go/packages"
)

const module = "github.com/patchouli/patchouli/"

// Outside packages that reach the world, or that only goroutines need.
var worldly = []string{"os", "net", "sync", "syscall", "runtime", "crypto/rand", "math/rand", "hash/maphash"}

// The functions of package time that read a clock or wait.
var clockFunctions = []string{"Now", "Since", "Until", "Sleep", "After", "AfterFunc", "Tick", "NewTimer", "NewTicker"}

func load(t *testing.T, mode packages.LoadMode, names ...string) []*packages.Package {
	t.Helper()
	patterns := make([]string, len(names))
	for i, name := range names {
		patterns[i] = module + name
	}
	loaded, err := packages.Load(&packages.Config{Mode: mode | packages.NeedName}, patterns...)
	if err != nil || packages.PrintErrors(loaded) > 0 {
		t.Fatalf("loading %v: %v", names, err)
	}
	return loaded
}

// linkedBy returns all the packages that one of ours links, itself included.
func linkedBy(t *testing.T, name string) []string {
	t.Helper()
	var paths []string
	packages.Visit(load(t, packages.NeedImports|packages.NeedDeps, name), nil, func(p *packages.Package) {
		paths = append(paths, p.PkgPath)
	})
	return paths
}

func TestTheCoreIsDeterministic(t *testing.T) {
	var core []string
	for _, path := range linkedBy(t, "internal/core") {
		if name, ours := strings.CutPrefix(path, module); ours {
			core = append(core, name)
		}
	}
	if !slices.Contains(core, "internal/data/sm") || !slices.Contains(core, "internal/cluster/consensus") {
		t.Fatalf("the core is not where this test looks: %v", core)
	}
	for _, p := range load(t, packages.NeedImports|packages.NeedSyntax|packages.NeedTypes|packages.NeedTypesInfo, core...) {
		for path := range p.Imports {
			root, _, _ := strings.Cut(path, "/")
			if slices.Contains(worldly, path) || (root != "runtime" && slices.Contains(worldly, root)) {
				t.Errorf("%s imports %s", p.PkgPath, path)
			}
		}
		for _, file := range p.Syntax {
			for node := range ast.Preorder(file) {
				if offence := offenceOf(node, p.TypesInfo); offence != "" {
					t.Errorf("%s: %s", p.Fset.Position(node.Pos()), offence)
				}
			}
		}
	}
}

func offenceOf(node ast.Node, info *types.Info) string {
	switch node := node.(type) {
	case *ast.GoStmt:
		return "starts a goroutine"
	case *ast.SelectStmt, *ast.ChanType:
		return "uses channels"
	case *ast.Ident:
		f, ok := info.Uses[node].(*types.Func)
		switch {
		case !ok || f.Pkg() == nil || f.Signature().Recv() != nil:
		case f.Pkg().Path() == "time" && slices.Contains(clockFunctions, f.Name()):
			return "reads the real clock"
		case f.Pkg().Path() == "math/rand/v2" && !strings.HasPrefix(f.Name(), "New"):
			return "draws from the global random source"
		}
	}
	return ""
}

func TestPackagesKeepTheirDistance(t *testing.T) {
	for name, strangers := range map[string][]string{
		"linearizability":            {module + "internal/data/sm", module + "internal/data/keyspace", module + "internal/base/glob", module + "internal/base/longdouble"},
		"internal/data/sm":           {module + "internal/cluster/consensus", "go.etcd.io/raft/v3"},
		"internal/cluster/consensus": {module + "internal/data/sm", module + "internal/base/request"},
		"client":                     {module + "node", module + "internal/data/sm"},
		"node":                       {module + "server", module + "sim", module + "internal/pb", "net/http", "connectrpc.com/connect", "google.golang.org/grpc", "github.com/yuin/gopher-lua"},
		"sim":                        {"github.com/yuin/gopher-lua"},
		"client/remote":              {module + "node", module + "internal/cluster/consensus"},
	} {
		for _, path := range linkedBy(t, name) {
			if slices.Contains(strangers, path) {
				t.Errorf("%s links %s", name, path)
			}
		}
	}
}

package luavm

import (
	"fmt"

	"github.com/yuin/gopher-lua/ast"
)

// These take the rewriter round faults in gopher-lua's compiler. TestValkeyLuaLanguage, in
// internal/verify/e2e, looks for more with random programs.

// gopher-lua stores the items of a constructor in batches, and loses those past maxItems.
const (
	itemsPerBatch = 50
	maxItems      = 511 * itemsPerBatch
)

// batchSafely returns the items that are to end a long constructor. gopher-lua overwrites a
// full batch if a keyed field follows it, or an item of several values.
func batchSafely(e *ast.TableExpr, items []*ast.Field) []*ast.Field {
	if len(items) > maxItems {
		panic(fmt.Sprintf("has more than %d items in a table constructor", maxItems))
	}
	if last := len(items) - 1; last%itemsPerBatch == 0 && isMultiple(items[last].Value) {
		return append(items[:last-1], &ast.Field{Value: all(e, items[last-1].Value, items[last].Value)})
	}
	return items
}

// spoilsTarget reports whether gopher-lua might use a variable, or those after it, for scratch
// while it works out the new value.
func spoilsTarget(target, value ast.Expr) bool {
	_, isVariable := target.(*ast.IdentExpr)
	switch value.(type) {
	case *ast.FuncCallExpr, *ast.LogicalOpExpr, *ast.Comma3Expr:
		return isVariable
	default:
		return false
	}
}

func (r *rewriter) loopBody(loop ast.Stmt, statements []ast.Stmt) []ast.Stmt {
	const marker = "(loop)"
	before := r.functions
	statements = r.block(statements)
	// gopher-lua goes astray on a jump back to a jump, so the body starts with something else.
	start := []ast.Stmt{at(loop, &ast.LocalAssignStmt{Names: []string{marker}, Exprs: []ast.Expr{at(loop, &ast.TrueExpr{})}})}
	if r.functions > before {
		// Its break closes captured locals only if one is the loop's own. This code never runs.
		captor := at(loop, &ast.FunctionExpr{ParList: &ast.ParList{}, Stmts: []ast.Stmt{returning(loop, named(loop, marker))}})
		start = append(start, at(loop, &ast.IfStmt{Condition: at(loop, &ast.FalseExpr{}), Then: []ast.Stmt{returning(loop, captor)}}))
	}
	return append(start, statements...)
}

func returning(old ast.Stmt, value ast.Expr) ast.Stmt {
	return at(old, &ast.ReturnStmt{Exprs: []ast.Expr{value}})
}

// isConstant reports whether gopher-lua would test an expression with a bare jump.
func isConstant(e ast.Expr) bool {
	switch e := e.(type) {
	case *ast.NilExpr, *ast.FalseExpr, *ast.TrueExpr, *ast.NumberExpr, *ast.StringExpr:
		return true
	case *ast.UnaryNotOpExpr:
		return isConstant(e.Expr)
	default:
		return false
	}
}

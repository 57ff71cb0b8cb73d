package luavm

import (
	"fmt"
	"slices"
	"strconv"

	"github.com/yuin/gopher-lua/ast"
)

// gopher-lua's compiler recurses without a limit, and searches its constants one by one.
const (
	maxSyntaxDepth = 1000
	maxWords       = 8192
)

// A rewriter puts calls of the hooks (hooks.go) into a syntax tree, and takes out the shapes
// that gopher-lua compiles wrongly (detours.go). It panics to refuse a tree.
type rewriter struct {
	depth     int
	functions int             // so far
	words     map[string]bool // the names and literals
}

func newRewriter() *rewriter { return &rewriter{words: map[string]bool{}} }

func (r *rewriter) descend() (ascend func()) {
	if r.depth++; r.depth > maxSyntaxDepth {
		panic(fmt.Sprintf("has more than %d syntax levels", maxSyntaxDepth))
	}
	return func() { r.depth-- }
}

func (r *rewriter) count(word string) {
	if r.words[word] = true; len(r.words) > maxWords {
		panic(fmt.Sprintf("has more than %d different names and literals", maxWords))
	}
}

// at gives a new node the line of the one that it stands for.
func at[T ast.PositionHolder](old ast.PositionHolder, node T) T {
	node.SetLine(old.Line())
	node.SetLastLine(max(old.Line(), old.LastLine()))
	return node
}

func named(old ast.PositionHolder, name string) ast.Expr { return at(old, &ast.IdentExpr{Value: name}) }

// single puts an expression in parentheses, so that it has one value.
func single(e ast.Expr) {
	switch e := e.(type) {
	case *ast.FuncCallExpr:
		e.AdjustRet = true
	case *ast.Comma3Expr:
		e.AdjustRet = true
	}
}

func isMultiple(e ast.Expr) bool {
	call, isCall := e.(*ast.FuncCallExpr)
	dots, isDots := e.(*ast.Comma3Expr)
	return isCall && !call.AdjustRet || isDots && !dots.AdjustRet
}

// hook returns a call with one result, and one value from each argument.
func hook(old ast.PositionHolder, name string, args ...ast.Expr) ast.Expr {
	single(args[len(args)-1])
	return at(old, &ast.FuncCallExpr{Func: named(old, name), Args: args, AdjustRet: true})
}

// all returns a call that has all the values of a list.
func all(old ast.PositionHolder, values ...ast.Expr) ast.Expr {
	return at(old, &ast.FuncCallExpr{Func: named(old, hookAll), Args: values})
}

func hookStatement(old ast.PositionHolder, name string, args ...ast.Expr) ast.Stmt {
	return at(old, &ast.FuncCallStmt{Expr: hook(old, name, args...)})
}

func (r *rewriter) block(statements []ast.Stmt) (rewritten []ast.Stmt) {
	defer r.descend()()
	for _, s := range statements {
		// "local function f" must stay as it is to see its own name, which "local f = function"
		// must not see. The parser tells them apart only by giving the first a last line.
		if local, ok := s.(*ast.LocalAssignStmt); ok && local.LastLine() != 0 {
			if f, ok := local.Exprs[0].(*ast.FunctionExpr); ok {
				r.function(f)
				rewritten = append(rewritten, s, hookStatement(s, hookMade, named(s, local.Names[0])))
				continue
			}
		}
		rewritten = append(rewritten, r.statement(s))
	}
	return rewritten
}

func (r *rewriter) statement(s ast.Stmt) ast.Stmt {
	switch s := s.(type) {
	case *ast.AssignStmt:
		return assignment(s, r.list(s.Lhs), r.list(s.Rhs))
	case *ast.FuncDefStmt:
		target := s.Name.Func
		if target == nil {
			target = at(s, &ast.AttrGetExpr{Object: s.Name.Receiver, Key: at(s, &ast.StringExpr{Value: s.Name.Method})})
			s.Func.ParList.Names = slices.Insert(s.Func.ParList.Names, 0, "self")
		}
		return assignment(s, r.list([]ast.Expr{target}), r.list([]ast.Expr{s.Func}))
	case *ast.LocalAssignStmt:
		r.list(s.Exprs)
	case *ast.ReturnStmt:
		r.list(s.Exprs)
	case *ast.FuncCallStmt:
		r.each(&s.Expr)
	case *ast.DoBlockStmt:
		s.Stmts = r.block(s.Stmts)
	case *ast.WhileStmt:
		s.Condition, s.Stmts = r.expression(s.Condition), r.loopBody(s, s.Stmts)
	case *ast.RepeatStmt:
		s.Condition, s.Stmts = r.expression(s.Condition), r.loopBody(s, s.Stmts)
	case *ast.IfStmt:
		s.Condition, s.Then, s.Else = r.expression(s.Condition), r.block(s.Then), r.block(s.Else)
	case *ast.GenericForStmt:
		s.Exprs, s.Stmts = r.list(s.Exprs), r.loopBody(s, s.Stmts)
		if !isMultiple(s.Exprs[0]) || len(s.Exprs) > 1 { // gopher-lua would not pad these to three
			s.Exprs = []ast.Expr{all(s, s.Exprs...)}
		}
	case *ast.NumberForStmt:
		for _, bound := range []*ast.Expr{&s.Init, &s.Limit, &s.Step} {
			if r.each(bound); *bound != nil && !isLiteral(*bound) {
				*bound = hook(s, hookBound, *bound)
			}
		}
		s.Stmts = r.loopBody(s, s.Stmts)
	}
	return s
}

func (r *rewriter) function(f *ast.FunctionExpr) {
	r.functions++
	f.Stmts = r.block(f.Stmts)
}

func isLiteral(e ast.Expr) bool {
	_, ok := e.(*ast.NumberExpr)
	return ok
}

func assignOne(old ast.Stmt, target, value ast.Expr) ast.Stmt {
	if field, ok := target.(*ast.AttrGetExpr); ok {
		return hookStatement(old, hookAssign, field.Object, field.Key, value)
	}
	return at(old, &ast.AssignStmt{Lhs: []ast.Expr{target}, Rhs: []ast.Expr{value}})
}

// assignment evaluates everything into locals before it assigns anything.
func assignment(old ast.Stmt, targets, values []ast.Expr) ast.Stmt {
	if len(targets) == 1 && len(values) == 1 && !spoilsTarget(targets[0], values[0]) {
		return assignOne(old, targets[0], values[0])
	}
	locals := at(old, &ast.LocalAssignStmt{})
	next := func() ast.Expr {
		name := fmt.Sprintf("(%d)", len(locals.Names))
		locals.Names = append(locals.Names, name)
		return named(old, name)
	}
	for _, target := range targets {
		if field, ok := target.(*ast.AttrGetExpr); ok {
			locals.Exprs = append(locals.Exprs, field.Object, field.Key)
			field.Object, field.Key = next(), next()
		}
	}
	locals.Exprs = append(locals.Exprs, values...)
	var statements []ast.Stmt
	for _, target := range targets {
		statements = append(statements, assignOne(old, target, next()))
	}
	statements = append(statements, locals)
	slices.Reverse(statements) // Lua assigns from the right
	return at(old, &ast.DoBlockStmt{Stmts: statements})
}

func (r *rewriter) list(expressions []ast.Expr) []ast.Expr {
	for i := range expressions {
		r.each(&expressions[i])
	}
	return expressions
}

func (r *rewriter) each(places ...*ast.Expr) {
	for _, e := range places {
		*e = r.expression(*e)
	}
}

func (r *rewriter) expression(e ast.Expr) ast.Expr {
	defer r.descend()()
	switch e := e.(type) {
	case *ast.NumberExpr: // gopher-lua would take 010 for 8
		if n, ok := parseNumber(e.Value); ok {
			e.Value = strconv.FormatFloat(n, 'e', -1, 64)
		}
		r.count(e.Value)
	case *ast.StringExpr:
		r.count(e.Value)
	case *ast.IdentExpr:
		r.count(e.Value)
	case *ast.AttrGetExpr:
		r.each(&e.Object, &e.Key)
	case *ast.FuncCallExpr:
		r.count(e.Method)
		r.each(&e.Func, &e.Receiver)
		r.list(e.Args)
	case *ast.LogicalOpExpr:
		if r.each(&e.Lhs, &e.Rhs); isConstant(e.Lhs) { // it may start a loop: see loopBody
			e.Lhs = hook(e, hookAll, e.Lhs)
		}
	case *ast.RelationalOpExpr:
		r.each(&e.Lhs, &e.Rhs)
	case *ast.ArithmeticOpExpr:
		r.each(&e.Lhs, &e.Rhs)
	case *ast.UnaryMinusOpExpr:
		r.each(&e.Expr)
	case *ast.UnaryNotOpExpr:
		r.each(&e.Expr)
	case *ast.UnaryLenOpExpr:
		r.each(&e.Expr)
	case *ast.StringConcatOpExpr:
		return hook(e, hookConcat, r.list(operandsOf(e))...)
	case *ast.FunctionExpr:
		r.function(e)
		return hook(e, hookMade, e)
	case *ast.TableExpr:
		return r.constructor(e)
	}
	return e
}

func operandsOf(e *ast.StringConcatOpExpr) (operands []ast.Expr) {
	for {
		rest, more := e.Rhs.(*ast.StringConcatOpExpr)
		if operands = append(operands, e.Lhs); !more {
			return append(operands, e.Rhs)
		}
		e = rest
	}
}

func (r *rewriter) constructor(e *ast.TableExpr) ast.Expr {
	var keyed, items []*ast.Field
	for i, field := range e.Fields {
		if r.each(&field.Key, &field.Value); field.Key != nil || i < len(e.Fields)-1 {
			single(field.Value)
		}
		if field.Key == nil {
			items = append(items, field)
			continue
		}
		if _, isName := field.Key.(*ast.StringExpr); !isName {
			field.Key = hook(e, hookKey, field.Key)
		}
		keyed = append(keyed, field)
	}
	if len(items) >= itemsPerBatch {
		e.Fields = slices.Concat(keyed, batchSafely(e, items))
	}
	return hook(e, hookMade, e, at(e, &ast.NumberExpr{Value: strconv.Itoa(len(keyed))}))
}

package luavm

import (
	"errors"
	"fmt"
	"strings"

	lua "github.com/yuin/gopher-lua"
	"github.com/yuin/gopher-lua/parse"
)

// MaxSource is the size of the largest chunk.
const MaxSource = 256 << 10

// A Chunk is compiled code, which any number of VMs may share.
type Chunk struct{ proto *lua.FunctionProto }

// Compile compiles source text. Its errors, and those of the chunk, start with the name.
func Compile(name, source string) (chunk *Chunk, err error) {
	if len(source) > MaxSource {
		return nil, fmt.Errorf("%s: exceeds the limit of %d bytes", name, MaxSource)
	}
	defer func() {
		if cause := recover(); cause != nil { // a refusal of the rewriter, or a fault in gopher-lua
			chunk, err = nil, fmt.Errorf("%s: %v", name, cause)
		}
	}()
	statements, err := parse.Parse(strings.NewReader(source), name)
	if syntax, ok := errors.AsType[*parse.Error](err); ok {
		if syntax.Pos.Line == parse.EOF {
			syntax.Pos.Line, syntax.Token = 1+strings.Count(source, "\n"), "<eof>"
		}
		return nil, fmt.Errorf("%s:%d: %s near '%.80s'", name, syntax.Pos.Line, syntax.Message, syntax.Token)
	}
	if err != nil {
		return nil, err
	}
	proto, err := lua.Compile(newRewriter().block(statements), name)
	if refusal, ok := errors.AsType[*lua.CompileError](err); ok {
		return nil, fmt.Errorf("%s:%d: %s", name, refusal.Line, refusal.Message)
	}
	if err != nil {
		return nil, err
	}
	dropArgTables(proto)
	return &Chunk{proto}, nil
}

// dropArgTables turns off Lua 5.0's table of arguments, which no hook would charge for.
func dropArgTables(proto *lua.FunctionProto) {
	proto.IsVarArg &^= lua.VarArgNeedsArg
	for _, inner := range proto.FunctionPrototypes {
		dropArgTables(inner)
	}
}

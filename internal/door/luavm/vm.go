// Package luavm runs untrusted Lua 5.1, with the libraries that Redis gives its scripts. It
// knows nothing of commands.
//
// The interpreter is gopher-lua, which has no limit on memory, no read-only tables, and
// formats numbers unlike C. So [Compile] turns whatever allocates or assigns into a call of
// this package (rewrite.go), and the libraries that can loop or allocate are our own.
package luavm

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	lua "github.com/yuin/gopher-lua"
)

// Limits on a run.
const (
	// MaxMemory is how much it may allocate in all, by an estimate. Garbage counts.
	MaxMemory = 256 << 20
	// MaxSequence bounds the length of a table.
	MaxSequence = 1 << 21

	maxCallDepth      = 1000
	maxProtectedDepth = 100 // of pcall within pcall
	maxStackSize      = 1 << 18
	maxResults        = 8000 // of unpack and its kin, as in C
	stepsBetweenPolls = 1 << 16
)

// ErrMemory ends a run that has allocated MaxMemory.
var ErrMemory = fmt.Errorf("the script has allocated more than the limit of %d MiB", MaxMemory>>20)

// gopher-lua keeps every index below this in an array, so by its default t[20260101] = 1
// would take 300 MB. It has the setting only for the whole process.
func init() { lua.MaxArrayIndex = MaxSequence + 1 }

// A VM runs one chunk at a time. Its globals are read-only, so no run leaves anything for the next.
type VM struct {
	state   *lua.LState
	globals *lua.LTable
	// env is empty of all that a script can name, so that every assignment to a global is caught.
	env    *lua.LTable
	frozen map[*lua.LTable]bool
	locate *lua.LFunction
	// shelters are the threads for pcall, of which so many are in use.
	shelters  []*lua.LState
	sheltered int
	json      jsonSettings

	stopped atomic.Pointer[error]
	poll    func() error
	steps   uint
	memory  int
	line    int // of the last error
	random  rand.PCG
	tail    tail
}

// New returns a VM with the standard libraries, cjson, cmsgpack, bit and struct.
func New() *VM {
	L := lua.NewState(lua.Options{
		SkipOpenLibs: true, CallStackSize: maxCallDepth, MinimizeStackMemory: true,
		RegistrySize: 256, RegistryGrowStep: 4096, RegistryMaxSize: maxStackSize,
	})
	vm := &VM{state: L, globals: L.NewTable(), env: L.NewTable(), frozen: map[*lua.LTable]bool{}}
	L.SetContext(stepper{vm})
	vm.locate = vm.function("", func(c Call) int {
		vm.line = c.Line()
		return 1
	})
	vm.guardGlobals()
	vm.openHooks()
	vm.openBase()
	vm.openCoroutine()
	vm.openMath()
	vm.openString()
	vm.openTable()
	vm.openBit()
	vm.openStruct()
	vm.openMessagePack()
	vm.Define("cjson", vm.jsonLibrary(&vm.json))
	return vm
}

func (vm *VM) guardGlobals() {
	vm.Define("_G", vm.globals)
	vm.globals.Metatable = vm.freeze(vm.Library(Functions{"__index": func(c Call) int {
		name, _ := ToString(c.Get(2))
		return c.Fail("Script attempted to access nonexistent global variable '%s'", name)
	}}))
	guard := vm.Library(Functions{"__newindex": func(c Call) int { return c.Fail(readOnly) }})
	guard.RawSetString("__index", vm.globals)
	vm.env.Metatable = guard
}

// Functions are those of a library, by name. Each returns how many results it has pushed.
type Functions map[string]func(Call) int

// Library returns a table of functions.
func (vm *VM) Library(functions Functions) *lua.LTable {
	return vm.extend(vm.state.NewTable(), functions)
}

func (vm *VM) extend(library *lua.LTable, functions Functions) *lua.LTable {
	for name, f := range functions {
		library.RawSetString(name, vm.function(name, f))
	}
	return library
}

func (vm *VM) function(name string, f func(Call) int) *lua.LFunction {
	return vm.state.NewFunction(func(L *lua.LState) int { return f(Call{L, vm, name}) })
}

// borrow returns one of gopher-lua's own libraries, which scripts do not see.
func (vm *VM) borrow(open lua.LGFunction) *lua.LTable {
	open(vm.state)
	defer vm.state.SetTop(0)
	return vm.state.ToTable(-1)
}

// Define adds a library to the globals, and makes it read-only.
func (vm *VM) Define(name string, library *lua.LTable) { vm.Set(name, vm.freeze(library)) }

// Set gives a global a value, which scripts cannot replace.
func (vm *VM) Set(name string, value lua.LValue) { vm.globals.RawSetString(name, value) }

func (vm *VM) freeze(t *lua.LTable) *lua.LTable {
	vm.frozen[t] = true
	return t
}

// Strings returns a sequence.
func (vm *VM) Strings(items [][]byte) *lua.LTable {
	t := vm.state.CreateTable(len(items), 0)
	for _, item := range items {
		t.Append(lua.LString(item))
	}
	return t
}

// A Raised is an error that a script has raised and not caught.
type Raised struct {
	Value lua.LValue
	Line  int
}

func (r *Raised) Error() string { return r.Value.String() }

// Run gives a chunk's first result to finish, which is under the same limits. It calls poll now
// and then, whose error stops it. Any error but a *Raised is one that the script could not
// catch, and the VM is then of no more use.
func (vm *VM) Run(chunk *Chunk, seed uint64, poll func() error, finish func(Call, lua.LValue)) error {
	vm.poll, vm.steps, vm.memory, vm.line, vm.json = poll, 0, 0, 0, defaultJSON
	vm.random.Seed(seed, 0)
	L := vm.state
	defer func() {
		L.SetTop(0)
		vm.poll, vm.tail, L.G.CurrentThread = nil, tail{}, L
	}()
	L.Push(vm.function("", func(c Call) int {
		finish(c, c.apply(vm.instantiate(chunk)))
		return 0
	}))
	err := L.PCall(0, 0, vm.locate)
	if stopped := vm.stopped.Load(); stopped != nil {
		return *stopped
	}
	if failure, ok := errors.AsType[*lua.ApiError](err); ok {
		return &Raised{failure.Object, vm.line}
	}
	return nil
}

func (vm *VM) instantiate(chunk *Chunk) *lua.LFunction {
	f := vm.state.NewFunctionFromProto(chunk.proto)
	f.Env = vm.env
	return f
}

// Stop makes the run under way fail with err, and all later ones. Any goroutine may call it.
func (vm *VM) Stop(err error) { vm.stopped.CompareAndSwap(nil, &err) }

// Stopped reports whether the VM is of no more use.
func (vm *VM) Stopped() bool { return vm.stopped.Load() != nil }

// step counts a small piece of work, and reports whether the run may go on.
func (vm *VM) step() bool {
	if vm.steps++; vm.steps%stepsBetweenPolls == 0 {
		if err := vm.poll(); err != nil {
			vm.Stop(err)
		}
	}
	return !vm.Stopped()
}

// A stepper is the context that gopher-lua consults before each instruction. Once it has
// ended every instruction fails, so pcall is no way to go on.
type stepper struct{ vm *VM }

var ended = func() <-chan struct{} {
	c := make(chan struct{})
	close(c)
	return c
}()

func (s stepper) Done() <-chan struct{} {
	if s.vm.step() {
		return nil
	}
	return ended
}

func (stepper) Err() error                  { return context.Canceled }
func (stepper) Deadline() (time.Time, bool) { return time.Time{}, false }
func (stepper) Value(any) any               { return nil }

package luavm

import lua "github.com/yuin/gopher-lua"

// yieldWrapper makes coroutine.yield. gopher-lua's own works only in a call that is not a
// tail call, and that takes however many results there are.
var yieldWrapper = func() *Chunk {
	chunk, err := Compile("yield", `local yield, all = ... return function(...) return all(yield(...)) end`)
	if err != nil {
		panic(err)
	}
	return chunk
}()

// openCoroutine puts gopher-lua's coroutines under the run's limits. It also keeps scripts from
// the VM's own threads, and from resuming their resumer, which would recurse until the process died.
func (vm *VM) openCoroutine() {
	library := vm.borrow(lua.OpenCoroutine)
	theirs := func(name string) lua.LGFunction { return library.RawGetString(name).(*lua.LFunction).GFunction }
	create, resume := theirs("create"), theirs("resume")

	start := func(c Call) *lua.LState {
		if f, ok := c.Get(1).(*lua.LFunction); !ok || f.IsG {
			c.badArgument(1, "Lua function expected")
		}
		c.Charge(threadCost)
		create(c.LState)
		thread := c.ToThread(-1)
		thread.SetContext(stepper{vm})
		return thread
	}
	proceed := func(c Call) int {
		switch thread := c.ToThread(1); {
		case thread == nil:
			return c.badArgument(1, "coroutine expected")
		case thread.Dead:
			return c.Return(lua.LFalse, lua.LString("cannot resume dead coroutine"))
		case thread.Parent != nil:
			return c.Return(lua.LFalse, lua.LString("cannot resume non-suspended coroutine"))
		default:
			results := resume(c.LState)
			if message, ok := c.Get(-1).(lua.LString); ok && c.Get(-results) == lua.LFalse {
				c.Charge(len(message)) // it may quote a long key
			}
			return results
		}
	}
	library.RawSetString("yield", Call{LState: vm.state}.apply(vm.instantiate(yieldWrapper), library.RawGetString("yield"), vm.env.RawGetString(hookAll)))
	vm.Define("coroutine", vm.extend(library, Functions{
		"create": func(c Call) int { return c.Return(start(c)) },
		"resume": proceed,
		"wrap": func(c Call) int {
			thread := start(c)
			return c.Return(vm.function("", func(c Call) int {
				c.Insert(thread, 1)
				results := proceed(c)
				if c.Get(-results) == lua.LFalse {
					return c.Raise(c.Get(-1))
				}
				return results - 1
			}))
		},
		"running": func(c Call) int {
			if c.Parent == nil {
				return c.Return(lua.LNil)
			}
			return c.Return(c.LState)
		},
	}))
}

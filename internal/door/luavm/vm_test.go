package luavm

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua"
)

// What scripts compute is compared with Valkey, in internal/verify/e2e. Here are the limits.

var errImpatient = errors.New("too many polls")

func run(t *testing.T, vm *VM, source string, polls int) (result string, err error) {
	t.Helper()
	chunk, err := Compile("test", source)
	if err != nil {
		return "", err
	}
	poll := func() error {
		if polls--; polls < 0 {
			return errImpatient
		}
		return nil
	}
	err = vm.Run(chunk, 1, poll, func(_ Call, v lua.LValue) { result = v.String() })
	return result, err
}

func TestEveryWayToAllocateIsCharged(t *testing.T) {
	// Each starts with all but 4 MiB spent, so that the test itself allocates little.
	const prelude = `spend() local s = ('x'):rep(1e5) `
	for _, source := range []string{
		`return s:rep(1e9)`,
		`while true do s = s .. s end`,
		`while true do s = 'x' .. s end`,
		`while true do s = s .. ('x'):rep(100) end`,
		`while true do s = s:upper() end`,
		`return s:gsub('.', s)`,
		`while true do s = ('%s%s'):format(s, s) end`,
		`local t = {} for i = 1, 1000 do t[i] = s end return table.concat(t)`,
		`local t = {} for i = 1, 1e6 do t[i] = i end`,
		`local t = {} for i = 1, 1e6 do t[-i] = i end`,
		`local t = {} for i = 1, 1e6 do rawset(t, i, i) end`,
		`local t = {} for i = 1, 1e6 do table.insert(t, i) end`,
		`local t = {} t[2e6] = 1`,
		`return {[2e6] = 1}`,
		`local t while true do t = {t} end`,
		`local f while true do local g = f f = function() return g end end`,
		`local f while true do local g = f local function h() return g end f = h end`,
		`while true do coroutine.create(function() end) end`,
		`s = s:rep(15) for i = 1, 2 do coroutine.resume(coroutine.create(function() return (nil)[s] end)) end`,
		`while true do loadstring(s) end`,
		`local t = {s} for i = 1, 14 do t = {t, t} end return cjson.encode(t)`,
		`local t = {s} for i = 1, 14 do t = {t, t} end return cmsgpack.pack(t)`,
		`return cjson.decode('[' .. ('{},'):rep(1e5) .. '1]')`,
		`return cmsgpack.unpack('\220\255\255' .. ('\144'):rep(65535))`,
		`while true do s = struct.pack('ss', s, s) end`,
		`while true do pcall(s.rep, s, 1e9) end`,
	} {
		vm := New()
		vm.extend(vm.globals, Functions{"spend": func(c Call) int { c.Charge(MaxMemory - 4<<20); return 0 }})
		if _, err := run(t, vm, prelude+source, 1000); !errors.Is(err, ErrMemory) {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestEveryLoopCanBeStopped(t *testing.T) {
	for _, source := range []string{
		`while true do end`,
		`local function f() return f() end f()`,
		`while true do pcall(function() while true do end end) end`,
		`local function spin() while true do end end xpcall(spin, spin)`,
		`while true do coroutine.resume(coroutine.create(function() while true do end end)) end`,
		`coroutine.wrap(function() while true do end end)()`,
		`return ('a'):rep(100):find(('a*'):rep(30) .. 'b')`,
		`table.sort({1, 2}, function() while true do end end)`,
		`loadstring('while true do end')()`,
	} {
		vm := New()
		if _, err := run(t, vm, source, 2); !errors.Is(err, errImpatient) || !vm.Stopped() {
			t.Errorf("%s: got %v", source, err)
		}
	}
}

func TestReadingManyArgumentsCanBeStopped(t *testing.T) {
	vm := New()
	vm.extend(vm.globals, Functions{"stopThenCall": func(c Call) int {
		vm.Stop(errImpatient)
		c.Call(c.GetTop()-1, 0)
		t.Error("the function went on")
		return 0
	}})
	if _, err := run(t, vm, `stopThenCall(math.max, '1', '2')`, 0); !errors.Is(err, errImpatient) {
		t.Errorf("got %v", err)
	}
}

func TestDepthAndSizeAreRefused(t *testing.T) {
	var words strings.Builder
	for i := range maxWords + 1 {
		fmt.Fprint(&words, i, ",")
	}
	vm := New()
	for source, want := range map[string]string{
		"return " + strings.Repeat("{", 2000) + strings.Repeat("}", 2000): "syntax levels",
		"return 1" + strings.Repeat("+1", 2000):                           "syntax levels",
		strings.Repeat("do ", 2000) + strings.Repeat("end ", 2000):        "syntax levels",
		"return {" + words.String() + "}":                                 "names and literals",
		"return {" + strings.Repeat("1,", maxItems+1) + "}":               "items in a table constructor",
		strings.Repeat(" ", MaxSource+1):                                  "exceeds the limit",

		`local function f() return 1 + f() end f()`:                             "stack overflow",
		`local function f() error(select(2, pcall(f)), 0) end f()`:              "stack overflow",
		`local function f() return ('a'):gsub('a', f) end f()`:                  "stack overflow",
		`return setmetatable({}, {__index = function(t, k) return t[k] end}).x`: "stack overflow",
		`local t = {} setmetatable(t, {__newindex = t}) t.x = 1`:                "loop in settable",
		`return ('a'):rep(2000):find(('a?'):rep(2000))`:                         "pattern too complex",
		`return cmsgpack.unpack(('\145'):rep(1e5))`:                             "nested",
		`cjson.decode_max_depth(1e9)`:                                           "expected integer between",
		`local t = {} t[2^21] = 1 t[2^21 + 1] = 1`:                              "items long at most",
	} {
		if _, err := run(t, vm, source, 1000); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.80s: got %v, want %q", source, err, want)
		}
	}
	if got, err := run(t, vm, `return select(2, pcall(tostring, 1))`, 0); got != "1" {
		t.Errorf("after those errors the VM gives %q, %v", got, err)
	}
}

func TestAppendingCostsWhatItAdds(t *testing.T) {
	if got, err := run(t, New(), `local s = '' for i = 1, 1e5 do s = s .. '0123456789' end return #s`, 1000); got != "1000000" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestRunsShareNothing(t *testing.T) {
	const look = `return cjson.encode(1/3) .. math.random()`
	vm := New()
	want, err := run(t, vm, look, 0)
	if err != nil {
		t.Fatal(err)
	}
	if _, err := run(t, vm, `cjson.encode_number_precision(2) math.randomseed(7)`, 0); err != nil {
		t.Fatal(err)
	}
	if got, _ := run(t, vm, look, 0); got != want {
		t.Errorf("got %s, want %s", got, want)
	}

	// No table that a script can reach from the globals may be written.
	const search = `
		local seen, count = {}, 0
		local function visit(t)
			if type(t) ~= 'table' or seen[t] then return end
			seen[t], count = true, count + 1
			assert(not pcall(rawset, t, 'x', 1))
			visit(getmetatable(t))
			for _, v in pairs(t) do visit(v) end
		end
		visit(_G) visit(getmetatable('')) visit(getmetatable(cjson.null)) visit(getmetatable(type))
		return count`
	if got, err := run(t, vm, search, 0); got != "11" {
		t.Errorf("found %s read-only tables, %v", got, err)
	}
}

-- Each line is a script, run on an empty store with the keys a and b and the arguments x and 10.
-- A pilcrow is a line break. After a tilde both servers must fail, each in its own words.

-- What a script returns.
return 1
return {1, 1.9, -1.9, 2^53, -2^63, 1e30, 0/0, 'a\0b', '', true, false, {}, {{1}, {2}}}
return {1, 2, nil, 4}
return {1, a = 2}
return
return nil, 1
return type
return cjson.null
return {KEYS, ARGV, #KEYS, #ARGV}
return {ok = 'fine'}
return {ok = 'a\r\nb'}
return {err = 'MY failure'}
return {err = '-x y'}
return {err = 'a\nb'}
return {err = 1, ok = 2, 3}
return {1, {err = 'E inner'}, {ok = 'inner'}}
return {{double = 1.5}, {double = 3}, {double = 1e100}, {double = 1/0}, {double = 1/3}}
return {big_number = '123456789012345678901234567890'}
return {map = {a = {1, 2}}}
return {set = {a = true}}
return {verbatim_string = {format = 'txt', string = 'a\nb'}}
redis.setresp(3) return {true, false}
return setmetatable({}, {__index = function() return 1 end})
return {redis.error_reply('x'), redis.error_reply('MY x'), redis.error_reply('-MY x\r\n'), redis.error_reply(1), redis.error_reply()}
return {redis.status_reply('x y'), redis.status_reply(1)}

-- What commands return to it.
return {redis.call('set', 'a', 1), redis.call('get', 'a'), redis.call('get', 'b'), redis.call('incr', 'a'), redis.call('mget', 'a', 'b')}
return {redis.call('set', 'a', 1).ok, type(redis.call('get', 'b')), redis.call('type', 'a').ok}
redis.call('hset', 'a', 'f', 'v') redis.call('sadd', 'b', 'm') return {redis.call('hgetall', 'a'), redis.call('smembers', 'b'), redis.call('hrandfield', 'a', 1, 'withvalues')}
redis.setresp(3) redis.call('hset', 'a', 'f', 'v') redis.call('sadd', 'b', 'm') return {redis.call('hgetall', 'a'), redis.call('smembers', 'b'), redis.call('hrandfield', 'a', 1, 'withvalues')}
redis.setresp(3) return type(redis.call('get', 'a'))
redis.call('zadd', 'a', 1.5, 'm', 2, 'n') return {redis.call('zscore', 'a', 'm'), redis.call('zrange', 'a', 0, -1, 'withscores'), redis.call('zpopmin', 'a')}
redis.setresp(3) redis.call('zadd', 'a', 1.5, 'm', 2, 'n') return {redis.call('zscore', 'a', 'm'), redis.call('zrange', 'a', 0, -1, 'withscores')}
redis.call('rpush', 'a', 1, 2, 3) return {redis.call('rpoplpush', 'a', 'other'), redis.call('blpop', 'b', 0), redis.call('brpop', 'a', 0), redis.call('lrange', 'other', 0, -1)}
local t = {} for _, n in ipairs{1, -1, 1e8, 1e15, 1e18, 2^63, 1e22, 0.1, 1/3, 1e-5, 1.5e-7, 1/0, -1/0, 123456789012.5, -0} do t[#t+1] = redis.call('echo', n) end return t
return {redis.call('ping'), redis.call('PING', 'x'), #redis.call('time'), redis.call('publish', 'c', 'm')}
redis.call('set', 'a', 0) redis.call('select', 1) redis.call('set', 'a', 1) return redis.call('get', 'a')
redis.call('set', 'a', 1, 'px', 100000) return {redis.call('pttl', 'a'), redis.call('expire', 'a', -1), redis.call('exists', 'a')}
for i = 1, 300 do redis.call('set', 'k' .. i, 'k' .. (i + 1)) end return {#redis.call('keys', 'k*'), redis.call('dbsize')}
redis.call('set', 'a', 1) redis.call('flushdb') redis.call('set', 'c', 2) return redis.call('keys', '*')
return {server.call == redis.call, redis.replicate_commands(), redis.REPL_ALL, redis.LOG_WARNING, redis.REDIS_VERSION, redis.REDIS_VERSION_NUM}
redis.set_repl(redis.REPL_ALL) redis.log(redis.LOG_DEBUG, 'a', 1) return {redis.acl_check_cmd('set', 'a', 1), redis.sha1hex(''), redis.sha1hex(1.5)}

-- Errors, after which earlier writes stand.
redis.call('set', 'a', 'x') redis.call('set', 'undeclared', 'y')¶redis.call('incr', 'a') redis.call('set', 'b', 1)
redis.call('set', 'a', 'x') return {redis.pcall('incr', 'a').err, redis.pcall('hget', 'a', 'f'), redis.call('set', 'b', 1)}
redis.call('set', 'a', 'x') error('boom')
return redis.call('nope')
return redis.call('get')
return redis.call()
return redis.call('get', {})
return {redis.pcall('nope'), redis.pcall(), redis.pcall('get', true), redis.pcall('time', 1)}
return {pcall(redis.call, 'nope')}
return {pcall(error, {err = 'x'})}
return {pcall(error, 'x')}
return {pcall(function() error('x') end)}
return {pcall(function(...) return ... end, 1, 2)}
return {xpcall(function() redis.call('nope') end, function(e) return type(e) end)}
return {xpcall(function() return 1, 2 end, error)}
local function f() error('x', 2) end¶¶f()
error('x', 0)
error({err = 'MY x'})
error({})
error()
error(5)
assert(false)
assert(nil, '100%d')
return {assert(1, 2)}
return redis.sha1hex()
return redis.setresp(4)
return redis.setresp()
return redis.log(1)
return redis.log('a', 'b')
return redis.log(9, 'b')
return redis.set_repl(9)
return redis.acl_check_cmd('nope')
~return redis.call('multi')
~return redis.call('eval', 'return 1', 0)
~return +
~return 'a
~return 1 + {}
~return ('x'):nope()
~local t t.x = 1
~local function f() return 1 + f() end return f()
~for i = 1, 'x' do end
return 1 < '2'
return 'a' .. {}
return ({})[nil], rawset({}, 1, 1)
local t = {} t[nil] = 1
local t = {} t[0/0] = 1

-- The sandbox.
return x
x = 1
function f() end
redis = 1
redis.call = 1
_G.x = 1
string.rep = nil
rawset(_G, 'x', 1)
setmetatable(_G, {})
getmetatable('').__index = {}
getmetatable(_G).__index = nil
table.insert(math, 1)
return io
return require
return dofile
return loadfile
return print
return debug
return getfenv
KEYS[1] = 'c' table.remove(ARGV, 1) return {KEYS, ARGV, rawget(_G, 'x') == nil, _G.redis == redis, _VERSION}
return {loadstring('return 1 + ...')(2), loadstring('return +') == nil, (pcall(loadstring('x = 1')))}

-- Shebangs.
#!lua¶return redis.call('set', 'a', 1)
#!lua flags=no-writes¶return redis.call('set', 'a', 1)
#!lua flags=no-writes,allow-stale,allow-oom,no-cluster,allow-cross-slot-keys¶return redis.call('get', 'a')
#!lua flags=¶error('x')
#!lua flags=x¶return 1
#!lua a=x¶return 1
#!js¶return 1
#!lua

-- The language.
local a, b = 1, 2 a, b = b, a local t = {1, 2, 3} t[1], t[3] = t[3], t[1] return {a, b, t}
local t, i = {}, 1 i, t[i] = i + 1, 20 return {i, t[1]}
local function f() return 1, 2, 3 end local t, a = {} t.x, t.y, a = f() t.z = f() return {t.x, t.y, t.z, a, 'a' .. f(), {f()}, {f(), f()}, {(f())}}
local function f(...) local t = {} t.x = ... return {t.x, select('#', ...), 'a' .. ..., {...}, {[...] = 5}, select(-1, ...)} end return f(1, 2)
local o = {n = 1, m = {}} function o:add(k) self.n = self.n + k return self end function o.m.f() return 7 end return {o:add(2):add(3).n, o.m.f()}
local function fib(n) if n < 2 then return n end return fib(n - 1) + fib(n - 2) end return fib(15)
local n = 0 local function add() n = n + 1 end pcall(error) add() pcall(function() add() pcall(error) add() error() end) add() return n
local get pcall(function() local v = 5 get = function() return v end error() end) pcall(function() local a, b, c = 1, 2, 3 end) return get()
local fs = {} for i = 1, 3 do fs[i] = function() return i end end return {fs[1](), fs[3]()}
local n = 0 for i = ARGV[2], '1', '-3' do n = n + i end return n
local n = 0 repeat local function f() return n end n = n + 1 until f() > 2 return n
local log = {} local t = setmetatable({a = 1}, {__newindex = function(t, k, v) rawset(t, k, v * 2) log[#log+1] = k end}) t.a = 2 t.b = 3 t.b = t.b + 1 return {t.a, t.b, log}
local back = {} local t = setmetatable({}, {__newindex = back, __index = back}) t.x = 1 return {t.x, back.x, rawget(t, 'x') == nil}
local t = setmetatable({}, {__concat = function(a, b) return type(a) .. type(b) end, __tostring = function() return 'T' end, __call = function(_, x) return x end}) return {1 .. 2 .. t, t .. 'a' .. 'b', tostring(t), t(4)}
local s = '' for i = 1, 3000 do s = s .. i .. ',' end local u, v = s .. 'u', s .. 'v' return {#s, redis.sha1hex(s), u:sub(-3), v:sub(-3)}
local t = {[20260101] = 1, [0] = 2, [-1] = 3, [1.5] = 4} t[50000000] = 5 local n = 0 for k, v in pairs(t) do n = n + k * v end return n
local t = {1, 2, 3, x = 1} for k in pairs(t) do t[k] = nil end return {next(t) == nil, #t}
local co = coroutine.wrap(function(a) local b = coroutine.yield(a + 1) return b * 2 end) return {co(1), co(5)}
local co = coroutine.create(function() coroutine.yield(redis.call('incr', 'a')) error({1}) end) return {{coroutine.resume(co)}, {coroutine.resume(co)}, coroutine.status(co)}
local a, b a = coroutine.create(function() return coroutine.resume(b) end) b = coroutine.create(function() return (coroutine.resume(a)) end) return {{coroutine.resume(a)}, {coroutine.resume(a)}, {pcall(coroutine.running)}}
local co = coroutine.wrap(function() coroutine.yield() coroutine.yield(type(coroutine.running()), 2) error({err = 'E x'}) end) co() return {{co()}, {pcall(co)}, (pcall(co))}
return {010, 0x10, 1e2, 7 % -3, -7 % 3, 2 ^ 10, '10' + 1, -'2', 'a' < 'b', #'abc'}

-- What gopher-lua gets wrong by itself.
local function f(a) a = a .. 'x' return a end local function g(b, a) local z = 5 a = {a, b} return a, z end return {f('1'), g(2, 3)}
local function f(a) local z = 5 a = (math.max(1, a)) return {a, z} end local function g(h) local k = h h = function() return k end return h() end return {f(2), g(3)}
local t, a = {x = 1}, false a = (t.x or 2) and a local b = 7 b = (t.x or 2) and t.y or b return {tostring(a), b}
local f = function() return 1 end local f = function() return f end local function g() return g end return {f()(), g() == g}
local function g() return 1, 2, 3 end local function h(...) return {4, x = ...} end return {{g(), x = g()}, {5, x = g()}, h(6, 7)}
local function long(n, rest) return loadstring('return {' .. ('7, '):rep(n) .. rest .. '}')() end return {long(49, 'unpack{1, 2}'), long(50, 'unpack{1, 2}'), long(100, 'unpack{}'), long(50, 'x = type(1)'), long(50, 'x = {}, unpack{1, 2}'), long(50, 'unpack{1, 2}, x = 1'), #long(25500, '')}
return {'010' + 0, 1 - '010', '010' * '010', '010' / 2, '017' % 10, '010' ^ 2, -'010', ' 0x10 ' + 0, '-7' % '3', '1e1' + 0}
local t = setmetatable({}, {__add = function(a, b) return type(a) .. type(b) end}) return {'1' + t, t + '1'}
return '1_0' + 0
return '1' + {}
return -'x'
local co = coroutine.wrap(function() return coroutine.yield(1) end) return {co(), co(2, 3)}
local co = coroutine.wrap(function() local a, b = coroutine.yield() local c = coroutine.yield(type(a), type(b)) return c, 4 end) co() return {{co()}, {co(1, 2, 3)}}
return coroutine.create(type)
local function f(...) local a, b = 1, 2 a = (...) return {a, b} end return f(3)
local n = 0 for k in pairs{1, 2} do if false then n = 5 end n = n + 1 end for k in ipairs{1, 2} do if 1 then break end end return n
local n = 0 while true do if nil then n = 9 end n = n + 1 if n > 2 then break end end repeat if false then n = 9 end n = n + 1 until n > 5 while not 1 and n or n < 8 do n = n + 1 end return n
local f for i = 1, 2 do if i == 1 then local v = 'kept' f = function() return v end break end end local a, b, c, d, e, g = 1, 2, 3, 4, 5, 6 return f()
local f while true do do local v = 'kept' local function g() return v end f = g break end end local a, b, c, d = 1, 2, 3, 4 return f()
local t, n = {5, 6, 7}, 0 do local a, b, c = 2, 2, 2 end for k, v in next, t do n = n + v end for k in next, (function() return t end)() do n = n + k end return n

-- Numbers as text.
local t = {} for _, n in ipairs{0, 1, -1.5, 0.1, 1/3, 100, 1e14, 1e15, 123456789012345, 2^53, 2^63, 1e100, 1e-4, 1e-5, 1/0, -1/0, 1767000000.123456} do t[#t+1] = tostring(n) .. ' ' .. n end return t
local t = {} for _, s in ipairs{'1', ' 1 ', '1e3', '0x1F', '010', '.5', '5.', '-0x10', '', 'x', '1 2', '1_0', '0b1', '1e', 'inf', '1e999'} do t[#t+1] = tostring(tonumber(s)) end return t
return {tonumber('ff', 16), tonumber('0xff', 16), tonumber('11', 2), tonumber('z', 36), tostring(tonumber('2', 2)), tostring(tonumber(nil)), tostring(tonumber({}))}
return tonumber()
return {math.floor('3.7'), math.ceil(3.2), math.max(1, '5', 3), math.min(2, 1), math.abs(-2), math.fmod(-7, 3), math.mod(-7, 3), math.pow(2, 3), math.sqrt(16), tostring(math.huge), tostring(math.pi), math.modf(-3.5)}
local n = math.random(3, 4) math.randomseed(1) local a = math.random() math.randomseed(1) return {n == 3 or n == 4, a == math.random(), a < 1, math.random(1)}
return math.floor()
return math.random(0)

-- Strings.
return {('abc'):sub(2), ('abc'):sub(-2, -2), ('abc'):sub(0, 9), ('abc'):sub(3, 1), ('aB\200'):upper(), ('aB\200'):lower(), ('abc'):reverse(), ('ab'):rep(2), ('a'):rep(-1), string.len(12), string.char(0, 255), ('abc'):byte(1, -1)}
return string.format('%d %5d|%-5d|%05d %+d %i %u %x %X %#x %o %c%c %%', 3.9, 1, 2, -3, 4, '5', 6, 255, 255, 255, 8, 65, 200)
return string.format('%f %.2f %10.3f %.0f %e %.2E %g %g %g %.17g %5s|%-5s|%.2s %s %q', 1.5, 2.675, 1/3, 2.5, 1234.5, 0.00012, 1e6, 100000, 1e-5, 0.1, 'a', 'b', 'cde', 1e15, 'a"\\\n\r\0')
return string.format('%d %.0f %x %f', 2^53, 2^63, -1, 1/0)
return string.format('%y', 1)
return string.format('%d', 'x')
return string.format('%100d', 1)
~return string.format('%d')
return string.rep()
return string.char(256)
return {{('hello'):find('l')}, {('hello'):find('l', 4)}, {('a.b'):find('.', 1, true)}, {('hello'):find('(l)(l)')}, {('hello'):find('', 10)}, {('hello'):find('^l')}, {('hello'):find('()o$', -2)}}
return {{('k:12:v'):match('(%a):(%d+):(.*)')}, ('  a b  '):match('^%s*(.-)%s*$'), ('f(a(b)c)d'):match('%b()'), ('THE (quick) fox'):match('%f[%a]%l+'), ('a]-^'):match('[]^-]+'), ('abab'):match('(a.)%1'), ('a1'):match('[^%a]'), ('ab'):match('a?b?c?'), ('$x'):match('$x'), ('F0g'):match('%x+')}
local t = {} for _, class in ipairs{'a', 'c', 'd', 'l', 'p', 's', 'u', 'w', 'x', 'z', 'A', 'S', '.'} do local n = 0 for b = 0, 255 do if string.char(b):find('%' .. class) then n = n + b + 1 end end t[#t+1] = n end return t
local t = {} for k, v in ('a=1, b=2'):gmatch('(%w+)=(%w+)') do t[#t+1] = k .. v end for w in ('a,,b'):gmatch('[^,]*') do t[#t+1] = w end return t
return {{('hello'):gsub('l', 'L')}, {('hello'):gsub('l', 'L', 1)}, {('abc'):gsub('', '-')}, {('abc'):gsub('b*', '-')}, {('aa'):gsub('^a', '')}, {('ab'):gsub('(a)(b)', '%2%1%0%%')}, {('ab'):gsub('%w', {a = 1})}, {('ab'):gsub('%w', function(c) if c == 'b' then return c:upper() end end)}}
return #string.rep('a', 1e6):match('(.*)a')
return ('a'):match('[a')
return ('a'):match('%')
return ('a'):match('(a')
return ('a'):match('a)')
return ('a'):gsub('a', '%2')
return ('a'):gsub('a', {a = {}})

-- Tables.
local t = {3, 1, 2} table.insert(t, 5) table.insert(t, 1, 9) local a, b = table.remove(t), table.remove(t, 2) table.sort(t) return {t, a, b, table.getn(t), table.maxn({[7] = 1}), table.concat(t, ',', 2), select('#', table.remove({}))}
local t = {'b', 'c', 'a'} table.sort(t, function(x, y) return x > y end) return {t, table.concat({1, 1e15, 'a'}), {unpack(t, 2)}, {unpack(t, 1, 2)}, table.foreachi(t, function(i, v) if i == 2 then return v end end)}
local t = {1, 2, 3} t[3] = nil table.insert(t, 4) t[#t] = nil table.insert(t, 1, 0) return t
return table.concat({{}})
return table.insert({}, 1, 2, 3)
return unpack({}, 1, 1e5)

-- cjson.
return {cjson.encode({1, nil, 3, 'a/b\127\1"\\\n\200', {}, {a = 1e15}, {[1.5] = true}, 2^53, 0.1, 1/3, cjson.null, false}), cjson.encode('a'), cjson.encode(nil)}
local v = cjson.decode(' {"a": [1, -2.5e1, "\\u00e9\\ud83d\\ude00\\n\\/\200", true, null, {}], "b": {"c": ""}} ') return {v.a, v.a[5] == cjson.null, v.b.c, tostring(cjson.null), cjson.decode('5')}
return cjson.decode('[0x10, +1, 01, 1.]')
cjson.encode_sparse_array(true) cjson.encode_number_precision(3) cjson.encode_invalid_numbers('null') return {cjson.encode({[100] = 1/3}), cjson.encode(1/0), cjson.new().encode(1/3), cjson.encode_sparse_array(false), cjson.encode_number_precision(14), cjson.encode_invalid_numbers(false)}
return cjson.encode({[100] = 1})
return cjson.encode({[true] = 1})
return cjson.encode(type)
return cjson.encode(1/0)
return cjson.encode()
local t = {} t[1] = t return cjson.encode(t)
local t = {} for _, s in ipairs{'', '{"a":}', '[1,2', '[1,]', '[1] x', '"\\q"', '"\\u12"', '"\\ud83dx"', '"a', '{1}', '{"a" 1}', '{"a":1 1}', 'tru', '-', '.5', string.rep('[', 1001)} do t[#t+1] = select(2, pcall(cjson.decode, s)) end return t

-- cmsgpack.
local t = {} for _, n in ipairs{0, 127, 128, 255, 256, 65535, 65536, 2^32 - 1, 2^32, -1, -32, -33, -128, -129, -32768, -32769, -2^31, -2^31 - 1, 1.5, 0.1, 1/0, 1e30} do t[#t+1] = {cmsgpack.pack(n), tostring(cmsgpack.unpack(cmsgpack.pack(n)))} end return t
local t = {} for _, n in ipairs{0, 31, 32, 255, 256, 65536} do local p = cmsgpack.pack(('a'):rep(n)) t[#t+1] = {p:sub(1, 6), #cmsgpack.unpack(p)} end return t
local long = {} for i = 1, 16 do long[i] = i end local p = cmsgpack.pack({}, {1, {true, false}}, {a = 1}, {[2] = 1}, long, type) return {p, cmsgpack.unpack(p)}
local t = {} t[1] = t return cmsgpack.pack(t)
local p = cmsgpack.pack(1, 'a', 3) return {{cmsgpack.unpack_one(p)}, {cmsgpack.unpack_one(p, 3)}, {cmsgpack.unpack_limit(p, 2, 1)}, cmsgpack.unpack('\222\0\1\161a\2').a}
return cmsgpack.unpack('\145')
return cmsgpack.unpack('\193')
return cmsgpack.unpack('\221\255\255\255\255')
return cmsgpack.unpack_one('a', 5)
return cmsgpack.pack()

-- bit and struct.
return {bit.tobit(2^32 + 5), bit.tobit(2^31), bit.tobit(2.5), bit.bnot(0), bit.band(0xff, '15', 7), bit.bor(1, 2), bit.bxor(5, 1), bit.lshift(1, 33), bit.rshift(-1, 28), bit.arshift(-16, 2), bit.rol(0x80000001, 1), bit.ror(1, 1), bit.bswap(1), bit.tohex(255), bit.tohex(-1, -4), bit.tohex(1, 20)}
return bit.band('x')
local p = struct.pack('>bBhH<iI3lfdxc2s', -1, 255, -2, 513, -3, 70000, -2^40, 1.5, 0.25, 'abc', 'de') return {p, struct.unpack('>bBhH<iI3lfdxc2s', p)}
return {struct.pack('!4bi', 1, 2), struct.size('!bd'), struct.size('bdc3'), struct.pack('Bc0', 2, 'ab'), {struct.unpack('Bc0', '\2abc')}, {struct.unpack('B', 'ab', 2)}}
return struct.pack('z', 1)
return struct.pack('c3', 'a')
return struct.unpack('i', 'a')
return struct.unpack('s', 'a')
return struct.size('s')

-- A table may shrink while it is walked.
local t, seen = {1, 2, 3, a = 1}, {} for k in pairs(t) do seen[#seen + 1] = k if k == 3 then table.remove(t) end end return seen
local t, n = {1, a = 1}, 0 for k in next, t do n = n + 1 if k == 1 then table.remove(t) end end return n
local t, n = {1, 2, 3, [0] = 1, [1.5] = 1, [-1] = 1}, 0 for k in pairs(t) do n, t[k] = n + 1, nil end return {n, next(t)}
return pairs(nil)
return next()

package e2e_test

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
)

// luaGrammar gives, for each capital, what may stand in its place. Only the first few, up to
// the blank, are drawn once a program is deep enough.
var luaGrammar = map[rune][]string{
	'V': {"a", "b", "p", "q", "u", "t.x", "t[1]", ""},
	'W': {"a", "b", "p", ""},
	'N': {"1", "2", "n", "'010'+0", "", "(N+N)", "(N*N)", "((E) and N or N)", "(id(N))", "select('#',L)"},
	'L': {"E", "E,E", "E,E,E", ""},
	'E': {
		"V", "V", "V", "V", "nil", "true", "false", "1", "'s'", "...", "",
		"E and E", "E or E", "(E and E)", "(E or E)", "(E)", "not (E)", "((E)==(E))", "(N<N)", "(N>=N)", "N",
		"id(L)", "id()", "o:m(L)", "((E) and o or o):m(L)", "({L})[N]", "({E,k=E})[2]", "({k=E,L}).k", "t[E or 1]",
		"(type((E))..type((E)))", "(function(...) return L end)(L)",
	},
	'K': {" ", " ", manyConstants(), ""},
	'B': {"S;", "S;S;", "S;S;S;", ""},
	'C': {"B", "if E then break end B", "if E then B break end B", ""},
	'S': {
		"V=E", "V=E", "a,q=L", "t.x,p=L", "n=N", "local W=L", "local a,b=L", "local W", "log(L)",
		"later[#later+1]=function() log(a,b,p) W=W end", "",
		"if E then B elseif E then B else B end", "if E then return L end", "do B end", "pcall(function(...) B error() end)",
		"for a=1,2 do C end", "for a,b in ipairs{4,5} do C end", "for a in next,{4,5} do C end",
		"do local i=0 while (E or 1) and i<2 do i=i+1 C end end", "do local i=0 repeat i=i+1 C until i>1 or E end",
	},
}

// manyConstants leaves a function's later ones out of an instruction's reach.
func manyConstants() string {
	var list strings.Builder
	for i := range 250 {
		fmt.Fprint(&list, 100+i, ",")
	}
	return "do local _ = {" + list.String() + "} end"
}

// luaFrame runs a block with parameters, locals and upvalues, and returns all that it has logged.
const luaFrame = `local out, later, u, t, o = {}, {}, 3, {7}, {m = function(_, ...) return ... end}
	local function id(...) return ... end
	local function log(...) for i = 1, select('#', ...) do out[#out + 1] = tostring((select(i, ...))) end out[#out + 1] = '|' end
	local function f(p, q, ...) local a, b, n = 1, nil, 2 K B log(a, b, p, q, n) end
	log(f(false, 'q', 8, 9)) for _, g in ipairs(later) do g() end log(u, t.x, t[1])
	return table.concat(out, ' ')`

func expandLua(r *rand.Rand, template string, depth int) string {
	var program strings.Builder
	for _, symbol := range template {
		all := luaGrammar[symbol]
		if all == nil {
			program.WriteRune(symbol)
			continue
		}
		var choices []string
		for _, choice := range all {
			if choice != "" {
				choices = append(choices, choice)
			} else if depth <= 0 {
				break
			}
		}
		program.WriteString(expandLua(r, choices[r.IntN(len(choices))], depth-1))
	}
	return program.String()
}

// gopher-lua compiles some shapes of code wrongly, and package luavm must rewrite each.
func TestValkeyLuaLanguage(t *testing.T) {
	t.Parallel()
	const programs = 1500
	p := scriptPair{t, dialWire(t, startValkey(t)), dialWire(t, startShardedNode(t, 1))}
	r := rand.New(rand.NewPCG(1, 1))
	for i := 0; i < programs && !t.Failed(); i++ {
		p.same("eval", expandLua(r, luaFrame, 3+i%6), "0")
	}
}

package e2e_test

import (
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
)

// Deadlines that a command states outright lie just after this second, in 2100.
// They are few, so that conditions meet equal ones.
const diffEpoch = 4102444800

var (
	diffKeys = map[string][]string{
		"string":     {"a", "n1", "n", ""},
		"bitmap":     {"a", "n1", "n", ""},
		"hash":       {"h", "h1", "h\x00\xff"},
		"list":       {"l", "ll", "l\x00"},
		"sorted-set": {"z", "zz", "z "},
		"set":        {"s", "ss", "s\r\n", "*"},
	}
	diffAllKeys    = slices.Concat(diffKeys["string"], diffKeys["hash"], diffKeys["set"], diffKeys["list"], diffKeys["sorted-set"])
	diffNamespaces = []string{"0", "0", "0", "1", "15"}
	diffElements   = []string{"f", "g", "F", "1", "10", "-2", "", "\x00\xfe", "fields", strings.Repeat("long", 20)}
	diffValues     = []string{"v", "w", "hello world", "", "\x00\r\n\xff", strings.Repeat("wide", 30)}
	diffPatterns   = []string{"*", "*", "?", "s*", "*[^a-g]", "[g-a]", `\*`, "h?*", "[", "[]", "[^", `[\]]`, `\`, "", "**1*", "[a-]"}
	diffTypes      = []string{"string", "hash", "SET", "zset", "list", "none"}

	diffSmallNumbers = []string{"0", "1", "1", "2", "3", "5", "40", "-1", "-2", "-7"}
	diffOddNumbers   = []string{
		"9223372036854775807", "9223372036854775806", "9223372036854775808", "-9223372036854775808", "-9223372036854775807",
		"-9223372036854775809", "4611686018427387904", "9223372036854775", "-9223372036854776", "18446744073709551616",
		"281474976710656", "2147483648", "4294967297", "-2147483649", "01", "-0", "+1", " 1", "1 ", "1.0", "1e2", "0x1", "", "-", "1\x00",
	}
	diffFloats = []string{
		"0.1", "-0.1", "1.5", "3.0e3", "1e-17", "1e-18", "-1e-30", "1e17", "123456789.123456789", "1e308", "1e4932", "1e4933", "1e-5000",
		".5", "5.", "0x1.8p1", "-0.0", "inf", "-Infinity", "nan", "1e", "1_0", "1,5",
	}
	diffScores     = []string{"0", "1", "1", "2", "3", "-1", "1.5", "0.1", "-0.3", "inf", "-inf", "+inf", "1e15", "1e21", "1e-7", "0.00012345"}
	diffNameBounds = []string{"-", "-", "+", "+", "[", "(", "[1", "(1", "[10", "[f", "(f", "(g", "[g", "[F", "[\x00", "(long"}
	diffEncodings  = []string{"u1", "i1", "u4", "i5", "u8", "i8", "i16", "u31", "u63", "i63", "i64"}
	diffReferences = []string{"n*", "n*", "*", "h*->f", "h*->1", "h*->", "#", "nosort", "**"} // for BY and GET of SORT
	// A timeout that is valid is always brief.
	diffBadTimeouts = []string{"-1", "-0.5", "x", "", " 1", "nan", "inf", "1e17"}
)

// A diffGenerator draws commands from Valkey's own description of their
// arguments, so it reaches every option that Valkey has, known to us or not.
type diffGenerator struct {
	*rand.Rand
	docs     wireValue // COMMAND DOCS
	names    []string  // those with many options several times
	keywords []string

	// Of the command that is being drawn:
	name  string
	keys  int           // how many numkeys has counted
	bound func() string // for a command that takes any kind of range
}

func (g *diffGenerator) pick(from []string) string { return from[g.IntN(len(from))] }

func (g *diffGenerator) oneIn(n int) bool { return g.IntN(n) == 0 }

// diffKeywords returns the keywords among a command's or a block's arguments.
func diffKeywords(doc wireValue) (words []string) {
	for _, argument := range doc.field("arguments").items {
		words = slices.Concat(words, argument.field("token").texts(), diffKeywords(argument))
	}
	return words
}

// command returns a call of one of the names: mostly valid, now and then spoilt.
func (g *diffGenerator) command(names []string) []string {
	for {
		name := g.pick(names)
		if strings.HasPrefix(name, "flush") && !g.oneIn(4) {
			continue
		}
		doc := g.docs.field(name)
		g.name, g.bound = name, []func() string{g.rankBound, g.scoreBound, g.nameBound}[g.IntN(3)]
		args := append([]string{name}, g.block(doc, doc.field("group").text)...)
		for g.oneIn(6) {
			args = g.spoil(args)
		}
		if g.tame(args); isComparable(args) {
			return args
		}
	}
}

// filler returns a command that gives the others something to work on.
func (g *diffGenerator) filler() []string {
	switch g.IntN(8) {
	case 0: // numbers, which SORT needs
		return []string{"rpush", g.pick(diffKeys["list"]), g.pick(diffSmallNumbers), g.pick(diffScores), g.pick([]string{"", "1"})}
	case 1, 2:
		args := []string{"zadd", g.pick(diffKeys["sorted-set"])}
		for range 1 + g.IntN(5) {
			args = append(args, g.pick(diffScores), g.pick(diffElements))
		}
		return args
	case 3:
		return g.command([]string{"bitfield", "lpush", "rpush"})
	default:
		return g.command([]string{"set", "mset", "hset", "hset", "hsetex", "hexpire", "sadd", "sadd", "sadd"})
	}
}

func (g *diffGenerator) block(doc wireValue, group string) (args []string) {
	countAt := -1
	for _, argument := range doc.field("arguments").items {
		flags, times := argument.field("flags").texts(), 1
		if slices.Contains(flags, "optional") && g.oneIn(2) {
			continue
		}
		if slices.Contains(flags, "multiple") {
			times += g.IntN(3)
		}
		if argument.field("token").text == "WEIGHTS" {
			args = append(args, "WEIGHTS")
			for range g.keys {
				args = append(args, g.score())
			}
			continue
		}
		if countAt >= 0 && !g.oneIn(20) {
			args[countAt], g.keys = strconv.Itoa(times), times
		}
		if countAt = -1; strings.HasPrefix(argument.field("name").text, "num") && argument.field("token").null {
			countAt = len(args)
		}
		for range times {
			args = append(args, g.argument(argument, group)...)
		}
	}
	return args
}

func (g *diffGenerator) argument(doc wireValue, group string) []string {
	args := doc.field("token").texts()
	if len(args) > 0 && g.oneIn(4) {
		args[0] = strings.ToLower(args[0])
	}
	switch kind := doc.field("type").text; kind {
	case "pure-token":
		return args
	case "block":
		return append(args, g.block(doc, group)...)
	case "oneof":
		choices := doc.field("arguments").items
		return append(args, g.argument(choices[g.IntN(len(choices))], group)...)
	default:
		return append(args, g.operand(doc.field("name").text, kind, group))
	}
}

func (g *diffGenerator) score() string {
	if g.oneIn(10) {
		return g.pick([][]string{diffFloats, diffOddNumbers}[g.IntN(2)])
	}
	return g.pick(diffScores)
}

func (g *diffGenerator) rankBound() string { return g.operand("", "integer", "") }

func (g *diffGenerator) scoreBound() string { return g.pick([]string{"", "", "("}) + g.score() }

func (g *diffGenerator) nameBound() string { return g.pick(diffNameBounds) }

func (g *diffGenerator) operand(name, kind, group string) string {
	isBound := group == "sorted-set" && kind != "integer" && slices.Contains([]string{"min", "max", "start", "stop"}, name)
	switch {
	case isBound && kind == "double":
		return g.scoreBound()
	case isBound && strings.Contains(g.name, "lex"):
		return g.nameBound()
	case isBound:
		return g.bound()
	case name == "score" || g.name == "zincrby" && name == "increment":
		return g.score()
	case name == "timeout":
		return g.pick(slices.Concat(diffBadTimeouts, slices.Repeat([]string{"1"}, 50)))
	case name == "encoding" && g.oneIn(15):
		return g.pick([]string{"u64", "i65", "i0", "U8", "8"})
	case name == "encoding":
		return g.pick(diffEncodings)
	case name == "offset" && strings.HasPrefix(g.name, "bitfield") && !g.oneIn(10):
		return g.pick([]string{"0", "1", "7", "13", "#0", "#1", "#2"})
	case name == "bit" || g.name == "setbit" && name == "value":
		return g.pick([]string{"0", "0", "0", "1", "1", "1", "2"})
	case name == "by-pattern" || name == "get-pattern":
		return g.pick(diffReferences)
	case kind == "key" && strings.HasPrefix(g.name, "sort") && g.oneIn(2):
		return g.pick(diffKeys["list"])
	case kind == "key" && diffKeys[group] != nil && !g.oneIn(8):
		return g.pick(diffKeys[group])
	case kind == "key":
		return g.pick(diffAllKeys)
	case kind == "pattern":
		return g.pick(diffPatterns)
	case name == "field" || name == "member" || name == "element" || name == "pivot":
		return g.pick(diffElements)
	case name == "type":
		return g.pick(diffTypes)
	case name == "db" || name == "destination-db":
		return g.pick(diffNamespaces)
	case kind == "string" && g.oneIn(2):
		return g.pick(diffValues)
	case (kind == "double" && g.oneIn(2)) || (kind == "string" && g.oneIn(5)):
		return g.pick(diffFloats)
	case g.oneIn(5):
		return g.pick(diffOddNumbers)
	case name == "cursor":
		return "0"
	case name == "unix-time-seconds" && !g.oneIn(5):
		return strconv.Itoa(diffEpoch + g.IntN(3))
	case name == "unix-time-milliseconds" && !g.oneIn(5):
		return strconv.Itoa(diffEpoch*1000 + 500*g.IntN(5) - g.IntN(2))
	default:
		return g.pick(diffSmallNumbers)
	}
}

func (g *diffGenerator) spoil(args []string) []string {
	word := g.pick([][]string{g.keywords, g.keywords, diffSmallNumbers, diffOddNumbers, diffValues}[g.IntN(5)])
	if len(args) == 1 || g.oneIn(4) {
		return slices.Insert(args, 1+g.IntN(len(args)), word)
	}
	i, j := 1+g.IntN(len(args)-1), 1+g.IntN(len(args)-1)
	switch g.IntN(6) {
	case 0:
		return args[:i]
	case 1:
		return slices.Delete(args, i, i+1)
	case 2: // repeats an option, or gives two that exclude each other
		doc := g.docs.field(args[0])
		arguments := doc.field("arguments").items
		if len(arguments) > 0 {
			args = slices.Insert(args, i+1, g.argument(arguments[g.IntN(len(arguments))], doc.field("group").text)...)
		}
	case 3:
		args[i], args[j] = args[j], args[i]
	default:
		args[i] = word
	}
	return args
}

// tame makes every positive lifetime long and unlike any other. Else a reply
// would depend on which server's clock ticked first. It makes every wait brief.
func (g *diffGenerator) tame(args []string) {
	if slices.Contains(g.docs.field(args[0]).field("arguments").texts(), "timeout") && len(args) > 1 {
		timeout := &args[len(args)-1]
		if strings.HasSuffix(args[0], "mpop") {
			timeout = &args[1]
		}
		if !slices.Contains(diffBadTimeouts, *timeout) {
			*timeout = "0.001"
		}
	}
	for i := 2; i < len(args); i++ {
		relative := strings.EqualFold(args[i-1], "ex") || strings.EqualFold(args[i-1], "px") ||
			(i == 2 && (strings.HasSuffix(args[0], "expire") || args[0] == "setex" || args[0] == "psetex"))
		n, err := strconv.ParseInt(args[i], 10, 64)
		switch {
		case !relative || err != nil || n <= 0 || strconv.FormatInt(n, 10) != args[i]:
		case n < 1e9:
			args[i] = strconv.FormatInt(1e7+g.Int64N(1e8), 10)
		default:
			args[i] = strconv.FormatInt(n-g.Int64N(1e8), 10)
		}
	}
}

// isComparable leaves out the documented differences: namespaces that Valkey
// does not have, more random picks than Patchouli's limit, cursors, bounds and
// items that only C takes for numbers, a key that Valkey mistakes for a keyword, a number
// that overflows there, and a negative offset, whose effect there depends on the encoding.
func isComparable(args []string) bool {
	name := args[0]
	for i, arg := range args {
		switch n, err := strconv.ParseInt(arg, 10, 64); {
		case (name == "move" && i == 2) || (name == "copy" && i > 3 && strings.EqualFold(args[i-1], "db")):
			if !slices.Contains(diffNamespaces, arg) {
				return false
			}
		case (name == "srandmember" || name == "hrandfield" || name == "zrandmember") && i == 2:
			if err == nil && n < -1000 && n != math.MinInt64 {
				return false
			}
		case i > 1 && strings.Contains(arg, "\x00") && (name == "zcount" || strings.HasSuffix(name, "byscore") || hasWord(args, "byscore")):
			return false
		case arg == "1\x00" && (strings.Contains(name, "push") || slices.Contains([]string{"lset", "linsert", "sadd", "zadd", "zincrby"}, name)):
			return false
		case strings.Contains(name, "range") && i > 3 && strings.EqualFold(args[i-1], "limit"):
			if n < 0 {
				return false
			}
		case name == "bitfield" && n < math.MinInt64/2:
			if hasWord(args, "sat") {
				return false
			}
		case name == "lset" && i == 2:
			if n != int64(int32(n)) {
				return false
			}
		case (name == "hgetex" || name == "hsetex") && i == 1:
			if strings.EqualFold(arg, "fields") {
				return false
			}
		case name == "hsetex" && i > 2 && strings.EqualFold(args[i-1], "fields"):
			if err == nil && n < math.MinInt64/2 {
				return false
			}
		case (name == "scan" && i == 1) || ((name == "hscan" || name == "sscan" || name == "zscan") && i == 2):
			if strings.HasPrefix(arg, "-") || strings.Contains(arg, "\x00") {
				return false
			}
		}
	}
	return true
}

package sm

import "math"

// parseInt reads an integer in the one form in which it would be printed: no
// plus sign, spaces or leading zeros.
func parseInt(arg []byte) (int64, error) {
	if string(arg) == "0" {
		return 0, nil
	}
	digits, limit := arg, uint64(math.MaxInt64)
	negative := len(arg) > 0 && arg[0] == '-'
	if negative {
		digits, limit = arg[1:], limit+1
	}
	const maxDigits = 19 // so that n cannot wrap
	if len(digits) == 0 || len(digits) > maxDigits || digits[0] == '0' {
		return 0, errNotInteger
	}
	var n uint64
	for _, digit := range digits {
		if digit < '0' || digit > '9' {
			return 0, errNotInteger
		}
		n = 10*n + uint64(digit-'0')
	}
	if n > limit {
		return 0, errNotInteger
	}
	if negative {
		n = -n
	}
	return int64(n), nil
}

func lower(b byte) byte {
	if 'A' <= b && b <= 'Z' {
		return b + 'a' - 'A'
	}
	return b
}

// isWord reports whether arg is the lower-case word, in any ASCII case.
func isWord(arg []byte, word string) bool {
	if len(arg) != len(word) {
		return false
	}
	for i, b := range arg {
		if lower(b) != word[i] {
			return false
		}
	}
	return true
}

// An option is a set of the keywords that SET, GETEX, EXPIRE, ZADD and their kin take.
type option uint16

const (
	optNX option = 1 << iota
	optXX
	optIfEq
	optFNX
	optFXX
	optGT
	optLT
	optGet
	optEX
	optPX
	optEXAT
	optPXAT
	optKeepTTL
	optPersist
	optCH
	optIncr

	optKeyCondition   = optNX | optXX | optIfEq
	optFieldCondition = optFNX | optFXX
	optTime           = optEX | optPX | optEXAT | optPXAT
	optLifetime       = optTime | optKeepTTL | optPersist
)

func (o option) has(anyOf option) bool { return o&anyOf != 0 }

// A keyword spells an option. It cannot be given with any that it excludes.
type keyword struct {
	word     string
	option   option
	excludes option
}

var keywords = [...]keyword{
	{"ex", optEX, optLifetime &^ optEX},
	{"px", optPX, optLifetime &^ optPX},
	{"nx", optNX, optKeyCondition &^ optNX},
	{"xx", optXX, optKeyCondition &^ optXX},
	{"ifeq", optIfEq, optKeyCondition},
	{"fnx", optFNX, optFieldCondition &^ optFNX},
	{"fxx", optFXX, optFieldCondition &^ optFXX},
	{"gt", optGT, 0},
	{"lt", optLT, 0},
	{"get", optGet, 0},
	{"exat", optEXAT, optLifetime &^ optEXAT},
	{"pxat", optPXAT, optLifetime &^ optPXAT},
	{"keepttl", optKeepTTL, optLifetime &^ optKeepTTL},
	{"persist", optPersist, optLifetime &^ optPersist},
	{"ch", optCH, 0},
	{"incr", optIncr, 0},
}

func findKeyword(arg []byte) keyword {
	for _, k := range &keywords {
		if isWord(arg, k.word) {
			return k
		}
	}
	return keyword{}
}

// options are the keywords given to one command, with their operands.
type options struct {
	option
	time     []byte // of optTime
	expected []byte // of optIfEq
}

// parseOptions reads the options of SET, GETEX, HSETEX or HGETEX.
func parseOptions(args [][]byte, allowed option) (o options, err error) {
	for i := 0; i < len(args); i++ {
		k := findKeyword(args[i])
		if !allowed.has(k.option) || o.has(k.excludes) {
			return o, errSyntax
		}
		o.option |= k.option
		if !k.option.has(optTime | optIfEq) {
			continue
		}
		if i++; i == len(args) {
			return o, errSyntax
		}
		if k.option == optIfEq {
			o.expected = args[i]
		} else {
			o.time = args[i]
		}
	}
	return o, nil
}

// allowsKey reports whether NX and XX let a write to a key go ahead.
func (o option) allowsKey(exists bool) bool {
	if exists {
		return !o.has(optNX)
	}
	return !o.has(optXX | optIfEq)
}

// Package saved is what package fallback keeps in a store, and how it gets there: answers,
// the rule that orders them, the queue that writes them, and the operator's switches.
//
// All of it lies in the client's namespace:
//
//	fallback:functions    a dict of each function's switch
//	fallback:NAME:a:KEY   an atom with one answer
//	fallback:NAME:w:LIST  an atom with the progress of one warm-up
//	fallback:NAME:s:KEY   one series, which package timeline reads and writes
//	fallback:NAME:t       the shapes of the function's types, likewise package catalog's
//
// A Save reads only the clock that it is given, and starts no goroutine, so it runs in the simulator.
package saved

// Prefix begins the name of every key that belongs to one function, whose name has no colon.
func Prefix(function string) string { return "fallback:" + function + ":" }

// Package phrase words the parts of a cluster alike in plans, refusals and summaries.
package phrase

import "fmt"

// Group names a shard, or for 0 the controller.
func Group[T ~int | ~uint32](id T) string {
	if id == 0 {
		return "the controller"
	}
	return fmt.Sprintf("shard %d", id)
}

// InPool is what follows a noun to say its pool, if it has one.
func InPool(pool string) string {
	if pool == "" {
		return ""
	}
	return " in pool " + pool
}

// Count gives a number with its noun, whose plural must end in a plain s.
func Count(n int, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", n, noun)
}

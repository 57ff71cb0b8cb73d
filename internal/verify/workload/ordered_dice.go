package workload

import (
	"fmt"
	"strconv"
	"strings"
)

// A large collection begins with from leastItems to mostItems elements, named m0 and on.
const (
	leastItems = 40
	mostItems  = 90
)

// fillOrdered replaces the words that lists and sorted sets need, some with several:
//
//	$items $members   the elements of a large list, or with scores of a large sorted set
//	$item             one of those
//	$near $far        an index near an end, or anywhere in a large collection
//	$span             the indexes of a few neighbours
//	$score            a small number
//	$scores $names    the bounds of a narrow range
//	$end              LEFT or RIGHT
//	$wait             a timeout of up to a third of a second
//	$first $other     the family's first key, or any other
//	$suffix           what makes such another key of $*
func (d dice) fillOrdered(word string) string {
	f := d.family
	switch word {
	case "$items", "$members":
		var all strings.Builder
		for i := range leastItems + d.rng.IntN(mostItems-leastItems) {
			if word == "$members" {
				all.WriteString(d.fillOrdered("$score"))
			}
			all.WriteString(" m" + strconv.Itoa(i) + " ")
		}
		return all.String()
	case "$item":
		return "m" + strconv.Itoa(d.rng.IntN(leastItems))
	case "$near":
		return strconv.Itoa(d.rng.IntN(6) - 3)
	case "$far":
		return strconv.Itoa(d.rng.IntN(2*leastItems) - leastItems)
	case "$span":
		from := d.rng.IntN(1 + d.rng.IntN(leastItems))
		to := from + d.rng.IntN(5)
		if d.rng.IntN(2) == 0 {
			from, to = -1-to, -1-from
		}
		return fmt.Sprint(from, " ", to)
	case "$score":
		return strconv.Itoa(d.rng.IntN(leastItems))
	case "$scores":
		from := d.rng.IntN(leastItems)
		return fmt.Sprintf("(%d %d", from, from+d.rng.IntN(5))
	case "$names":
		from := 10 + d.rng.IntN(leastItems)
		return fmt.Sprintf("(m%d [m%d", from, from+d.rng.IntN(5))
	case "$end":
		return []string{"LEFT", "RIGHT"}[d.rng.IntN(2)]
	case "$wait":
		return fmt.Sprintf("0.%03d", 1+d.rng.IntN(1+d.rng.IntN(333)))
	case "$first":
		return f.keys[0]
	case "$other":
		return f.keys[1+d.rng.IntN(len(f.keys)-1)]
	case "$suffix":
		return strings.TrimPrefix(d.fillOrdered("$other"), f.prefix)
	default:
		return word
	}
}

package tiered

import "math"

// A Need is what a replica, or a worker for all its replicas, asks of the budget.
type Need struct {
	// Bytes is about how much memory all the rows would take.
	Bytes int64
	// Missed is how many of them it has had to read from the disk lately.
	Missed int64
	// Stuck is how many of them cannot leave memory now: the index, and unsaved changes.
	Stuck int64
}

// Plus returns both needs as one.
func (n Need) Plus(other Need) Need {
	return Need{n.Bytes + other.Bytes, n.Missed + other.Missed, n.Stuck + other.Stuck}
}

// Divide shares out a budget. Keys are hashed, so a hot set lies where the data does, and half
// goes by size. The other half goes by misses, for the shard that is an exception. Nobody gets
// more than would hold everything while another is short, but for a small equal part in which
// to begin. Every share is at least one byte, and otherwise they add up to no more than budget.
func Divide(budget int64, needs []Need) []int64 {
	if len(needs) == 0 {
		return nil
	}
	const equalPart = 16
	count, left := int64(len(needs)), budget
	shares := make([]int64, len(needs))
	for i, n := range needs {
		if n.Bytes > 0 {
			shares[i] = budget / equalPart / count
			left -= shares[i]
		}
	}
	// A round that leaves something over has satisfied somebody.
	for range needs {
		given := pour(left, needs, shares)
		if left -= given; given == 0 {
			break
		}
	}
	for i := range shares {
		shares[i] += left / count
	}
	coverStuck(needs, shares)
	for i := range shares {
		shares[i] = max(shares[i], 1)
	}
	return shares
}

// coverStuck raises the shares that are below what cannot be evicted, as far as the others can
// spare it. That memory is taken anyway, so the others would fill the node beyond its budget.
func coverStuck(needs []Need, shares []int64) {
	var lacking, spare int64
	for i, n := range needs {
		lacking, spare = lacking+max(n.Stuck-shares[i], 0), spare+max(shares[i]-n.Stuck, 0)
	}
	moved := float64(min(lacking, spare))
	for i, n := range needs {
		if over := float64(shares[i] - n.Stuck); over > 0 {
			shares[i] -= int64(math.Ceil(over * (moved / float64(spare))))
		} else if over < 0 {
			shares[i] += int64(-over * (moved / float64(lacking)))
		}
	}
}

// pour adds up to bytes to the shares that are short, and returns how much.
func pour(bytes int64, needs []Need, shares []int64) (given int64) {
	var short Need
	for i, n := range needs {
		if shares[i] < n.room() {
			short = short.Plus(n)
		}
	}
	for i, n := range needs {
		if shares[i] >= n.room() {
			continue
		}
		// Each is taken to have missed a little, so that a few misses evict nobody's hot rows.
		bySize, little := float64(n.Bytes)/float64(short.Bytes), float64(bytes)/4+1
		byMisses := (float64(n.Missed) + float64(bySize*little)) / (float64(short.Missed) + little)
		part := (bySize + byMisses) / 2
		more := min(int64(part*float64(bytes)), n.room()-shares[i], bytes-given)
		shares[i], given = shares[i]+more, given+more
	}
	return given
}

// room holds all the rows, with space for changes and for growth until the next division.
func (n Need) room() int64 { return 2 * n.Bytes }

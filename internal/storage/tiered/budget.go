package tiered

// A Need is what a replica, or a worker for all its replicas, asks of the budget.
type Need struct {
	// Bytes is about how much memory all the rows would take.
	Bytes int64
	// Missed is how many of them it has had to read from the disk lately.
	Missed int64
}

// Plus returns both needs as one.
func (n Need) Plus(other Need) Need { return Need{n.Bytes + other.Bytes, n.Missed + other.Missed} }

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
		shares[i] = max(shares[i]+left/count, 1)
	}
	return shares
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

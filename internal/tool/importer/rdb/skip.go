package rdb

const (
	streamIDSize = 16
	timeSize     = 8
)

func (in *input) skipStream(version int) {
	in.each(func() { // a first ID, and the entries from there
		in.skipString()
		in.skipString()
	})
	in.skipLengths(3) // the count and the last ID
	if version >= 2 {
		in.skipLengths(5) // the first ID, the greatest deleted one, and how many were ever added
	}
	in.each(func() { in.skipConsumerGroup(version) })
	if version >= 4 {
		in.skipProducers()
	}
}

func (in *input) skipConsumerGroup(version int) {
	skipID := func() { in.skip(streamIDSize) }
	in.skipString()
	in.skipLengths(2) // the last ID delivered
	if version >= 2 {
		in.length() // entries read
	}
	in.each(func() { // a pending entry, with the time and the count of its deliveries
		in.skip(streamIDSize + timeSize)
		in.length()
	})
	in.each(func() { // a consumer
		in.skipString()
		in.skip(timeSize)
		if version >= 3 {
			in.skip(timeSize)
		}
		in.each(skipID)
	})
	if version >= 5 {
		in.each(skipID) // entries that were handed back
	}
}

// skipProducers passes over what a stream keeps to tell a repeated XADD from a new one.
func (in *input) skipProducers() {
	in.skipLengths(2) // its limits
	in.each(func() {
		in.skipString()
		in.each(func() {
			in.skipString()
			in.skipLengths(2)
		})
	})
	in.skipLengths(2) // its counters
}

// skipModule passes over what a module has saved, and returns the name of its type.
func (in *input) skipModule() string {
	const end, signed, unsigned, float, double, text = 0, 1, 2, 3, 4, 5
	id := in.length()
	for kind := in.length(); kind != end && in.err == nil; kind = in.length() {
		switch kind {
		case signed, unsigned:
			in.length()
		case float:
			in.skip(4)
		case double:
			in.skip(8)
		case text:
			in.skipString()
		default:
			in.damaged("a module's data has an item of kind %d", kind)
		}
	}
	// The ID is nine letters of six bits, and then a version.
	const letters = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_"
	name := make([]byte, 9)
	for i := range name {
		name[i] = letters[id>>(58-6*i)&0x3f]
	}
	return string(name)
}

func (in *input) skipArray() {
	const text, integer, float, shortText = 0, 1, 2, 3
	count := in.length()
	if hasCursor := in.length() != 0; hasCursor {
		in.length()
	}
	for ; count > 0 && in.err == nil; count-- {
		in.length() // the index
		switch kind := in.length(); kind {
		case text, shortText:
			in.skipString()
		case integer, float:
			in.skip(8)
		default:
			in.damaged("an array has an item of kind %d", kind)
		}
	}
}

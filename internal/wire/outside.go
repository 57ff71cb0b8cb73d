package wire

// The kinds of frame that a node takes before they reach its core; see package peercall.
const (
	PeerQuestion Kind = iota + 128
	PeerAnswer
)

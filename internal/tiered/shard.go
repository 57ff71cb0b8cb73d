package tiered

// A Shard is a *sm.Machine, which this package cannot name.
type Shard interface{ Hash() uint64 }

// OfShard is set by package sm, which thus exports nothing that only a replica needs.
var OfShard func(Shard) Machine

package shardctl

// Survival says which further failures would leave a majority to every shard and to the
// controller, which is shard 0 here. It counts only voters that are live and have caught up.
type Survival struct {
	// Nodes is how many may fail at once, whichever they are.
	Nodes int `json:"nodes"`
	// Weakest is the shard that sets that number: the first, if several do.
	Weakest int `json:"weakest"`
	// Down lists the shards that have no leader. While there are any, no failure is survived.
	Down []int `json:"down"`
	// Zones are those of the nodes that hold data, by name. It is empty if none has a zone.
	Zones []ZoneSurvival `json:"zones"`
	// Uncopied lists the shards of which the standby zone has nothing that has caught up.
	Uncopied []int `json:"uncopied"`
	// Summary says all this in sentences.
	Summary []string `json:"summary"`
}

// ZoneSurvival says what the loss of one whole zone would do.
type ZoneSurvival struct {
	// Zone is empty for the nodes that have none.
	Zone     string `json:"zone"`
	Survives bool   `json:"survives"`
	// Stops lists the shards that would have no majority.
	Stops []int `json:"stops"`
}

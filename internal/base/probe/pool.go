package probe

// The steps of a deployment.
var (
	Invited         = define(Pool, "a deployment began")
	Enlisted        = define(Pool, "a machine enlisted")
	Sealed          = define(Pool, "a machine saw every seat taken")
	FoundedFromPool = define(Pool, "a machine founded a cluster")
	GrownFromPool   = define(Pool, "a machine joined a cluster")
	Outbid          = define(Pool, "a machine was freed, since another had gone elsewhere")
	Lapsed          = define(Pool, "a machine was freed, since time ran out")
	Reclaimed       = define(Pool, "a node that had lost its folder was invited back")
)

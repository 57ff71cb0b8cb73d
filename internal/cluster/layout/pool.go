package layout

// InPool reports whether a node may be given a replica of a group with that pool.
func InPool(pool string, n *Node) bool { return pool == "" || pool == n.Pool }

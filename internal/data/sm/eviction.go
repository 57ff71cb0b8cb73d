package sm

import "github.com/patchouli/patchouli/internal/data/keyspace"

// makeRoom has a request that has just grown the data by so many bytes evict as much, from
// the namespaces that it ran in. So eviction keeps up with writers, and only what they
// leave undone is left to Advance.
func (r *runner) makeRoom(q *decoded, growth int64) {
	granted := min(keyspace.BudgetToFree(growth), r.settling)
	budget := granted
	for i := range q.steps {
		r.store.Evict(r.shard.Serving(), q.steps[i].namespace, &budget)
	}
	r.settling -= granted - budget
}

// evictions counts for the whole shard, and so only in the visit that has its first slot.
func evictions(c *call) error {
	if served := c.view.Served(); len(served) > 0 && c.scope.Has(served[0].Start) {
		c.integer(c.view.Evicted(c.namespace))
	} else {
		c.integer(0)
	}
	return nil
}

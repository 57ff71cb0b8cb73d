package keyspace

// KeySize returns the logical size of k, the same whether or not it is spread, or 0 if there is no such key.
func (v *View) KeySize(k Key) int64 {
	r := v.Get(k)
	if !r.Exists() {
		return 0
	}
	v.draft.needCount(r.id)
	size, c := r.size(k), Collection{view: v, key: k, record: r}
	if due(r.firstExpiry, v.At) { // only a stale read gets here
		for name := range v.dueElements(k.slot, r.id, v.At) {
			size -= elementOf(v.rows.Get(c.elementRow(name))).size()
		}
	}
	return size
}

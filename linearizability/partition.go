package linearizability

import "github.com/anishathalye/porcupine"

// A partition is a set of keys that no event connects to any other key, with
// the events on them. A history is linearizable if each partition is.
type partition struct {
	keys     keyspace
	events   []*event
	answered int // how many of the events must happen
}

// split returns the partitions in the order of their first events.
func split(events []*event) []*partition {
	// Union-find over events, which are joined through the first to use each key.
	parent := make([]int, len(events))
	root := func(i int) int {
		for parent[i] != i {
			parent[i] = parent[parent[i]]
			i = parent[i]
		}
		return i
	}
	firstUser := map[key]int{}
	for i, e := range events {
		parent[i] = i
		for _, k := range e.keys {
			if first, used := firstUser[k]; used {
				parent[root(i)] = root(first)
			} else {
				firstUser[k] = i
			}
		}
	}

	var partitions []*partition
	byRoot := make([]*partition, len(events))
	for i, e := range events {
		r := root(i)
		if byRoot[r] == nil {
			byRoot[r] = &partition{}
			partitions = append(partitions, byRoot[r])
		}
		byRoot[r].add(e)
	}
	return partitions
}

func (p *partition) add(e *event) {
	e.index = len(p.events)
	p.events = append(p.events, e)
	for _, k := range e.keys {
		e.slots = append(e.slots, p.keys.add(k))
	}
	if e.Outcome == Answered {
		p.answered++
	}
}

func (p *partition) operations() []porcupine.Operation {
	operations := make([]porcupine.Operation, len(p.events))
	rows := map[int]int{} // the picture wants clients numbered from 0
	for i, e := range p.events {
		if _, known := rows[e.Client]; !known {
			rows[e.Client] = len(rows)
		}
		operations[i] = porcupine.Operation{ClientId: rows[e.Client], Input: e, Call: e.from, Return: e.until}
	}
	return operations
}

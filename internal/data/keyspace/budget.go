package keyspace

import "github.com/patchouli/patchouli/internal/data/rows"

// A Budget is how many more keys, elements or rows a step of work may remove. A large one
// counts for several, since it may have to be read from disk, and is held until Commit.
type Budget int

// bytesPerUnit decides what a log entry does, and so is part of the format.
const bytesPerUnit = 8 << 10

func weightOf(size int) Budget { return Budget(1 + size/bytesPerUnit) }

func weigh(row rows.Row) Budget { return weightOf(len(row.Key()) + len(row.Value())) }

// take returns the first rows of a range, until they weigh as much as the limit, and the
// row after them if there is one.
func (s *Store) take(prefix, from []byte, limit Budget) (batch []rows.Row, next rows.Row) {
	for row := range s.rows.Range(prefix, from) {
		if limit <= 0 {
			return batch, row
		}
		batch, limit = append(batch, row), limit-weigh(row)
	}
	return batch, rows.Row{}
}

package main

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"sync"

	"github.com/redis/go-redis/v9"
)

const (
	dictKey = "large-dict"
	// dictPage is how many fields one request fills or verifies.
	dictPage = 1000
)

// A largeDict is one dict in the store, and what each of its fields must hold.
type largeDict struct {
	valueSize int
	fields    []dictField
}

// A dictField has one writer at a time, so that its last version is known.
type dictField struct {
	writing sync.Mutex
	version uint64
}

func fieldName(i int) string { return fmt.Sprintf("%010d", i) }

func (d *largeDict) value(i int) string {
	random := rand.NewPCG(uint64(i), d.fields[i].version)
	value := make([]byte, 0, d.valueSize+16)
	for len(value) < d.valueSize {
		value = strconv.AppendUint(value, random.Uint64(), 36)
	}
	return string(value[:d.valueSize])
}

// size counts the bytes of the fields' names and values.
func (d *largeDict) size() int { return len(d.fields) * (len(fieldName(0)) + d.valueSize) }

func (d *largeDict) fill(ctx context.Context, c *redis.Client) error {
	for first := 0; first < len(d.fields); first += dictPage {
		var pairs []string
		for i := first; i < min(first+dictPage, len(d.fields)); i++ {
			pairs = append(pairs, fieldName(i), d.value(i))
		}
		if err := c.HSet(ctx, dictKey, pairs).Err(); err != nil {
			return fmt.Errorf("filling the dict: %w", err)
		}
	}
	return nil
}

// overwrite needs no more clients than there are fields.
func (d *largeDict) overwrite(ctx context.Context, c *redis.Client) error {
	i := rand.IntN(len(d.fields))
	for !d.fields[i].writing.TryLock() {
		i = rand.IntN(len(d.fields))
	}
	defer d.fields[i].writing.Unlock()
	d.fields[i].version++
	added, err := c.HSet(ctx, dictKey, fieldName(i), d.value(i)).Result()
	if added != 0 {
		return fmt.Errorf("field %s of the dict was missing", fieldName(i))
	}
	return err
}

// verify checks that the dict has the last value written to each field, and no other field.
func (d *largeDict) verify(ctx context.Context, c *redis.Client) error {
	for first := 0; first < len(d.fields); first += dictPage {
		names := make([]string, min(dictPage, len(d.fields)-first))
		for i := range names {
			names[i] = fieldName(first + i)
		}
		values, err := c.HMGet(ctx, dictKey, names...).Result()
		if err != nil {
			return fmt.Errorf("reading the dict: %w", err)
		}
		for i, name := range names {
			if want := d.value(first + i); values[i] != want {
				return fmt.Errorf("field %s of the dict is %v, not %s", name, values[i], want)
			}
		}
	}
	length, err := c.HLen(ctx, dictKey).Result()
	if err == nil && length != int64(len(d.fields)) {
		return fmt.Errorf("the dict has %d fields, not %d", length, len(d.fields))
	}
	return err
}

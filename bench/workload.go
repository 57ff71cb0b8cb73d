package main

import (
	"context"
	"fmt"
	"math/rand/v2"
)

// A workload says what each request is. It knows nothing of systems.
type workload struct {
	description string
	request     func(ctx context.Context, c conn, random *rand.Rand) error
}

// durableWrites overwrites keys that are drawn uniformly.
func durableWrites(keyCount, valueSize int) workload {
	keys := make([]string, keyCount)
	for i := range keys {
		keys[i] = fmt.Sprintf("key:%012d", i)
	}
	// Values are windows on random bytes: they differ, and cost nothing to make.
	const windows = 1 << 20
	noise := make([]byte, windows+valueSize)
	_, _ = rand.NewChaCha8([32]byte{}).Read(noise) // never fails
	values := string(noise)
	return workload{
		description: fmt.Sprintf("durable writes of %d-byte values to %d keys", valueSize, keyCount),
		request: func(ctx context.Context, c conn, random *rand.Rand) error {
			return c.put(ctx, keys[random.IntN(len(keys))], values[random.IntN(windows):][:valueSize])
		},
	}
}

// Package report appends to a file outside the store, under a lock. Its test shows the
// simulator catching a lock that is used without its fencing token.
package report

import (
	"context"
	"errors"
	"time"

	"github.com/patchouli/patchouli/client"
)

// ErrFenced is how a File refuses a former holder of the lock.
var ErrFenced = errors.New("the file has seen a later token")

// A File is kept by another service. It refuses a token below the greatest it has seen.
type File interface {
	Read(token uint64) (string, error)
	Write(token uint64, text string) error
}

// Append adds a line to the file. After an error it has not.
func Append(ctx context.Context, c *client.Client, file File, line string) error {
	lease, err := c.Lock(ctx, "report:lock", 5*time.Second)
	if err != nil {
		return err
	}
	defer func() { _ = lease.Unlock(ctx) }() // or else the lock expires

	text, err := file.Read(lease.Token())
	if err != nil {
		return err
	}
	// This saves a useless write, and no more: the process may stall right after it.
	if err := lease.Err(); err != nil {
		return err
	}
	return file.Write(lease.Token(), text+line+"\n")
}

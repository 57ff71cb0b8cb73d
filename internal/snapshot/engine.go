package snapshot

// An Engine makes and reads the key-value files that snapshots are kept in, in
// the folder of the Store that uses it. The store checksums all that it puts.
type Engine interface {
	// Create starts an empty file, in place of any that has the name.
	Create(name string) (FileWriter, error)
	// Open fails with fs.ErrNotExist if the file is absent, and may fail with
	// vfs.ErrDamaged.
	Open(name string) (FileReader, error)
}

// A FileWriter fills a new file. After an error, only Close may be called.
type FileWriter interface {
	// Put stores a value, which must not be empty, under a key not yet used. It
	// keeps no reference to the value.
	Put(key uint64, value []byte) error
	// Finish completes the file and syncs its contents, but not its name.
	Finish() error
	// Close releases the file, finished or not.
	Close() error
}

// A FileReader reads a finished file.
type FileReader interface {
	// Get returns a value that is the caller's to keep, or nil if there is none.
	// It may fail with vfs.ErrDamaged, but never panics over damage.
	Get(key uint64) ([]byte, error)
	Close() error
}

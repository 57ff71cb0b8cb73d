package snapshot

// An Engine makes and reads the key-value files that snapshots are kept in, in
// the folder of the Store that uses it. The store checksums all that it puts.
type Engine interface {
	// Create starts an empty file, in place of any that has the name.
	Create(name string) (FileWriter, error)
	// Open fails with fs.ErrNotExist if the file is absent, and may fail with
	// vfs.ErrDamaged.
	Open(name string) (FileReader, error)
	// BlockSize is how many bytes are worth reading to get at one row.
	BlockSize() int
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

// A FileReader reads a finished file, for any number of jobs at once.
type FileReader interface {
	// Size returns the length of a value, or 0 if there is none.
	Size(key uint64) int
	// Read returns size bytes of a value, from offset on. If the file does not
	// have them it fails with vfs.ErrDamaged. It never panics over damage.
	Read(key uint64, offset, size int) ([]byte, error)
	// Recycle takes back what Read returned, for a later Read to fill.
	Recycle(data []byte)
	Close() error
}

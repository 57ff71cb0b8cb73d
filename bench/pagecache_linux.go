package main

import (
	"errors"
	"os"
	"unsafe"

	"golang.org/x/sys/unix"
)

func dropPages(file *os.File) error { return unix.Fadvise(int(file.Fd()), 0, 0, unix.FADV_DONTNEED) }

// pagesInCache returns a byte for each page of a file, which is odd if the page cache has it.
func pagesInCache(file *os.File) (pages []byte, err error) {
	info, err := file.Stat()
	if err != nil {
		return nil, err
	}
	mapped, err := unix.Mmap(int(file.Fd()), 0, int(info.Size()), unix.PROT_READ, unix.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	pages = make([]byte, (len(mapped)-1)/os.Getpagesize()+1)
	_, _, errno := unix.Syscall(unix.SYS_MINCORE, uintptr(unsafe.Pointer(&mapped[0])), uintptr(len(mapped)), uintptr(unsafe.Pointer(&pages[0])))
	if errno != 0 {
		err = os.NewSyscallError("mincore", errno)
	}
	return pages, errors.Join(err, unix.Munmap(mapped))
}

package main

import (
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"time"
)

const floorTries, floorBytes = 1000, 128

// printFloor prints what no store on this machine can undercut.
func printFloor(w io.Writer, dir string) error {
	sync, errSync := timeSync(dir)
	trip, errTrip := timeRoundTrip()
	if err := errors.Join(errSync, errTrip); err != nil {
		return fmt.Errorf("measuring the machine: %w", err)
	}
	fmt.Fprintf(w, "a write and its sync take %.0f µs, and a round trip on loopback %.0f µs\n", sync, trip)
	return nil
}

// timeSync writes over zeros, which spares the sync a change of the file's size.
func timeSync(dir string) (microseconds float64, err error) {
	file, err := os.CreateTemp(dir, "")
	if err != nil {
		return 0, err
	}
	defer file.Close()
	if _, err := file.WriteAt(make([]byte, floorTries*floorBytes), 0); err != nil {
		return 0, err
	}
	return medianMicroseconds(func(record []byte) error {
		_, err := file.Write(record)
		return errors.Join(err, file.Sync())
	})
}

func timeRoundTrip() (microseconds float64, err error) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return 0, err
	}
	defer listener.Close()
	near, err := net.Dial("tcp", listener.Addr().String())
	if err != nil {
		return 0, err
	}
	defer near.Close()
	far, err := listener.Accept()
	if err != nil {
		return 0, err
	}
	defer far.Close()
	// One goroutine at both ends, so that nothing has to be woken.
	return medianMicroseconds(func(message []byte) error {
		for _, ends := range [][2]net.Conn{{near, far}, {far, near}} {
			if _, err := ends[0].Write(message); err != nil {
				return err
			}
			if _, err := io.ReadFull(ends[1], message); err != nil {
				return err
			}
		}
		return nil
	})
}

func medianMicroseconds(try func(buffer []byte) error) (float64, error) {
	buffer, times := make([]byte, floorBytes), make([]float64, floorTries)
	for i := range times {
		began := time.Now()
		if err := try(buffer); err != nil {
			return 0, err
		}
		times[i] = 1000 * milliseconds(time.Since(began))
	}
	return spreadOf(times).median, nil
}

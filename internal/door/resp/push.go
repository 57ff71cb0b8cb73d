package resp

import "bufio"

// WritePush opens a message of n items that answers no command, and writes those that
// are given. The caller writes the rest.
func (v Version) WritePush(w *bufio.Writer, n int, first ...string) {
	if v == V3 {
		writeNumber(w, '>', int64(n))
	} else {
		WriteArrayHeader(w, n)
	}
	for _, item := range first {
		writeNumber(w, '$', int64(len(item)))
		_, _ = w.WriteString(item)
		_, _ = w.WriteString("\r\n")
	}
}

package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"github.com/dustin/go-humanize"

	"github.com/patchouli/patchouli/node"
)

// A localPath names a file or a folder. An empty one, as from an unset shell variable, is
// refused, or dev would take it for no flag at all and remove the data at exit.
type localPath string

func (p *localPath) UnmarshalText(text []byte) error {
	switch path := string(text); {
	case path == "":
		return errors.New("the path is empty")
	case path[0] == '~' || path[0] == '$' || strings.Contains(path, "${"):
		return errors.New("the path has a ~ or a $NAME, which only a shell expands: write it out")
	default:
		*p = localPath(path)
		return nil
	}
}

// A quantity is a positive whole number. Unlike kong's own numbers, 010 is ten.
type quantity int

func (q *quantity) UnmarshalText(text []byte) error {
	n, err := strconv.ParseInt(string(text), 10, 32)
	if err != nil || n < 1 {
		return fmt.Errorf("%q is not a whole number from 1 to %d, in digits alone", text, math.MaxInt32)
	}
	*q = quantity(n)
	return nil
}

// A byteSize is a positive number of bytes, written with or without a unit.
type byteSize int64

func (s *byteSize) UnmarshalText(text []byte) error {
	n, err := humanize.ParseBytes(string(text))
	// The library drops commas, and would read 1,5GiB as 15GiB.
	if err != nil || n == 0 || n > math.MaxInt64 || slices.Contains(text, ',') {
		return fmt.Errorf("%q is not a positive size, such as 512MiB or 1.5GB", text)
	}
	*s = byteSize(n)
	return nil
}

// String is exact: it uses the largest unit that divides the size.
func (s byteSize) String() string {
	units := []string{"B", "KiB", "MiB", "GiB", "TiB"}
	for len(units) > 1 && s > 0 && s%1024 == 0 {
		s, units = s/1024, units[1:]
	}
	return strconv.FormatInt(int64(s), 10) + units[0]
}

// An address is HOST:PORT, or a port alone for loopback. The zero value stands
// for a flag that is not set.
type address struct {
	host string
	port uint16
}

func (a *address) UnmarshalText(text []byte) error {
	hostPort := string(text)
	if strings.Trim(hostPort, "0123456789") == "" {
		hostPort = ":" + hostPort
	}
	host, port, err := net.SplitHostPort(hostPort)
	if err != nil || port == "" || strings.ContainsFunc(host, unicode.IsSpace) {
		return fmt.Errorf("%q is not HOST:PORT", text)
	}
	n, err := strconv.ParseUint(port, 10, 16)
	if err != nil {
		return fmt.Errorf("the port of %q is not a number from 0 to 65535", text)
	}
	*a = address{cmp.Or(host, loopback), uint16(n)}
	return nil
}

func (a address) isSet() bool   { return a != address{} }
func (a address) anyPort() bool { return a.isSet() && a.port == 0 }

func (a address) everywhere() bool {
	ip, _ := netip.ParseAddr(a.host) // a name is no such address
	return ip.IsUnspecified()
}

func (a address) String() string {
	if !a.isSet() {
		return ""
	}
	return net.JoinHostPort(a.host, strconv.Itoa(int(a.port)))
}

// plus returns the address i ports further on. Port 0, any free one, stays 0.
func (a address) plus(i int) address {
	if a.port != 0 {
		a.port += uint16(i)
	}
	return a
}

// founders is a list of nodes, written NAME=HOST:PORT,NAME=HOST:PORT.
type founders []node.Member

func (f *founders) UnmarshalText(text []byte) error {
	var members founders
	for entry := range strings.SplitSeq(string(text), ",") {
		member, err := parseFounder(entry)
		if err != nil {
			return err
		}
		for _, earlier := range members {
			if earlier.Name == member.Name {
				return fmt.Errorf("the name %q appears twice", member.Name)
			}
			if earlier.Addr == member.Addr {
				return fmt.Errorf("%q and %q have the same address, %s", earlier.Name, member.Name, member.Addr)
			}
		}
		members = append(members, member)
	}
	*f = members
	return nil
}

func (f founders) String() string {
	entries := make([]string, len(f))
	for i, member := range f {
		entries[i] = member.Name + "=" + member.Addr
	}
	return strings.Join(entries, ",")
}

func parseFounder(entry string) (node.Member, error) {
	name, text, _ := strings.Cut(entry, "=")
	switch {
	case entry == "":
		return node.Member{}, errors.New("an entry is empty: write NAME=HOST:PORT, with single commas between entries and none at either end")
	case strings.ContainsFunc(entry, unicode.IsSpace):
		return node.Member{}, fmt.Errorf("the entry %q has a space in it", entry)
	case name == "" || text == "":
		return node.Member{}, fmt.Errorf("the entry %q is not NAME=HOST:PORT", entry)
	}
	var addr address
	if err := addr.UnmarshalText([]byte(text)); err != nil {
		return node.Member{}, fmt.Errorf("node %q: %w", name, err)
	}
	if addr.port == 0 {
		return node.Member{}, fmt.Errorf("node %q has port 0, which the others cannot dial", name)
	}
	return node.Member{Name: name, Addr: addr.String()}, nil
}

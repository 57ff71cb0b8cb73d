package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
)

// processes are the members that the benchmark has started.
type processes []process

type process struct {
	cmd     *exec.Cmd
	logPath string
}

func (p *processes) start(logPath, program string, args ...string) error {
	log, err := os.Create(logPath)
	if err != nil {
		return err
	}
	defer log.Close()
	cmd := exec.Command(program, args...)
	cmd.Stdout, cmd.Stderr = log, log
	if err := cmd.Start(); err != nil {
		return err
	}
	*p = append(*p, process{cmd, logPath})
	return nil
}

// stop kills the processes: their data is about to be removed.
func (p *processes) stop() {
	for _, member := range *p {
		_ = member.cmd.Process.Kill()
		_ = member.cmd.Wait()
	}
}

// lastWords returns the end of each log, to go after an error.
func (p *processes) lastWords() string {
	const maxLines = 3
	var b strings.Builder
	for _, member := range *p {
		log, _ := os.ReadFile(member.logPath)
		if text := strings.TrimSpace(string(log)); text != "" {
			lines := strings.Split(text, "\n")
			fmt.Fprintf(&b, "\n%s ends:\n%s", member.logPath, strings.Join(lines[max(0, len(lines)-maxLines):], "\n"))
		}
	}
	return b.String()
}

// fillAddresses gives each list a free loopback address for each member.
func fillAddresses(lists ...*[]string) error {
	for _, list := range lists {
		for range memberNames {
			listener, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				return err
			}
			defer listener.Close() // only at the end, so that no port is given twice
			*list = append(*list, listener.Addr().String())
		}
	}
	return nil
}

// memberList writes the members and their addresses as NAME=ADDR,NAME=ADDR.
func memberList(scheme string, addrs []string) string {
	entries := make([]string, len(addrs))
	for i, addr := range addrs {
		entries[i] = memberNames[i] + "=" + scheme + addr
	}
	return strings.Join(entries, ",")
}

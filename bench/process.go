package main

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// processes are members that run in processes of their own.
type processes []process

type process struct {
	cmd     *exec.Cmd
	logPath string
}

func (p *processes) launch(logPath, program string, args ...string) error {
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

func (p *processes) kill(member int) error { return (*p)[member].cmd.Process.Kill() }

// stop kills the processes.
func (p *processes) stop() {
	for _, member := range *p {
		_ = member.cmd.Process.Kill()
		_ = member.cmd.Wait()
	}
}

// restart kills the processes, and launches them again.
func (p *processes) restart() error {
	p.stop()
	old := *p
	*p = nil
	for _, member := range old {
		if err := p.launch(member.logPath, member.cmd.Path, member.cmd.Args[1:]...); err != nil {
			return err
		}
	}
	return nil
}

// lastWords returns the end of each log.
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

// A usage is what processes have used up to a moment, and the memory they hold then.
type usage struct {
	at         time.Time
	cpuSeconds float64 // user and system
	resident   int
}

func (p *processes) usage() (usage, error) {
	total := usage{at: time.Now()}
	for _, member := range *p {
		proc, err := procfs.NewProc(member.cmd.Process.Pid)
		if err != nil {
			return usage{}, err
		}
		stat, err := proc.Stat()
		if err != nil {
			return usage{}, err
		}
		total.cpuSeconds += stat.CPUTime()
		total.resident += stat.ResidentMemory()
	}
	return total, nil
}

// memory is what is resident.
func (p *processes) memory() (int, error) {
	used, err := p.usage()
	return used.resident / len(*p), err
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

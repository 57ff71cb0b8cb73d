package main

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/redis/go-redis/v9"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const valkeyProgram = "valkey-server"

// A valkey is one server that keeps nothing, or if durable a primary with two replicas.
// These sync every write, and a client waits for the primary's sync and one replica's.
type valkey struct {
	processes
	durable bool
	version string
	addrs   []string
}

func (v *valkey) name() string {
	if v.durable {
		return "Valkey " + v.version + ", durable"
	}
	return "Valkey " + v.version + ", in memory"
}

func valkeyVersion() (string, error) {
	output, err := exec.Command(valkeyProgram, "--version").Output()
	if err != nil {
		return "", fmt.Errorf("the comparison with Valkey needs %s on the PATH: %w", valkeyProgram, err)
	}
	return strings.TrimPrefix(regexp.MustCompile(`v=\S+`).FindString(string(output)), "v="), nil
}

func (v *valkey) start(_ context.Context, dir string) (err error) {
	if v.version, err = valkeyVersion(); err != nil {
		return err
	}
	if err := fillAddresses(&v.addrs); err != nil {
		return err
	}
	if !v.durable {
		v.addrs = v.addrs[:1]
	}
	_, primaryPort, _ := net.SplitHostPort(v.addrs[0])
	for i, addr := range v.addrs {
		data := filepath.Join(dir, memberNames[i])
		if err := os.Mkdir(data, 0o700); err != nil {
			return err
		}
		host, port, _ := net.SplitHostPort(addr)
		args := []string{"--bind", host, "--port", port, "--dir", data, "--save", ""}
		if v.durable {
			args = append(args, "--appendonly", "yes", "--appendfsync", "always", "--repl-diskless-sync-delay", "0")
		}
		if i > 0 {
			args = append(args, "--replicaof", host, primaryPort)
		}
		if err := v.launch(data+".log", valkeyProgram, args...); err != nil {
			return err
		}
	}
	return nil
}

func (v *valkey) leader(ctx context.Context) (int, error) {
	primary := redis.NewClient(&redis.Options{Addr: v.addrs[0]})
	defer primary.Close()
	info, err := primary.Info(ctx, "replication").Result()
	if online := strings.Count(info, "state=online"); err == nil && online != len(v.addrs)-1 {
		err = fmt.Errorf("%d replicas are online", online)
	}
	return 0, err
}

func (v *valkey) connect(ctx context.Context, member int) (loadgen.Store, error) {
	conn, err := loadgen.Dial(ctx, v.addrs[member])
	if err == nil && v.durable {
		conn.Barrier = []string{"WAITAOF", "1", "1", "0"}
	}
	return conn, err
}

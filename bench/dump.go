package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

const (
	dumpedNamespace = 1 // the writers use 0
	dumpPage        = 1000
	sampleInterval  = 10 * time.Millisecond
)

// A dumpBench dumps a cluster of four shards, and restores the file into one of two.
type dumpBench struct {
	Keys      int           `default:"1000000" help:"Number of keys: a hundredth dicts, as many sets, the rest atoms. A third have deadlines."`
	ValueSize int           `default:"100" help:"Bytes in a value."`
	Clients   int           `default:"16" help:"Closed-loop writers during the second dump, spread over the nodes."`
	Window    time.Duration `default:"30s" help:"Length of one measurement of the writers, with a dump or without. A dump must fit in it."`
	Site      site          `embed:""`
}

// Validate is called by kong.
func (b *dumpBench) Validate() error {
	if min(b.Keys, b.ValueSize, b.Clients) < 1 || b.Window <= 0 {
		return errNotPositive
	}
	return nil
}

func (b *dumpBench) Run() error {
	source, target := &patchouli{shards: 4}, &patchouli{shards: 2}
	return b.Site.with([]system{source, target}, func(ctx context.Context, dir string) error {
		printMachine(os.Stdout, dir)
		fmt.Printf("%d keys with values of %d bytes, from 4 shards into 2, on three nodes each\n", b.Keys, b.ValueSize)
		if err := b.fill(ctx, source); err != nil {
			return err
		}
		dump := []string{"dump", "--addr", source.http[0], "--namespace", strconv.Itoa(dumpedNamespace), "--dir", dir}
		quiet, err := source.observe(ctx, dump...)
		if err != nil {
			return err
		}
		info, err := os.Stat(quiet.output)
		if err != nil {
			return err
		}
		fmt.Printf("%-20s%v; the file has %.1f MB\n", "dump", quiet, float64(info.Size())/1e6)
		if err := b.underLoad(ctx, source, dump); err != nil {
			return err
		}
		inspect, err := target.observe(ctx, "dump", "inspect", quiet.output)
		if err != nil {
			return err
		}
		fmt.Printf("%-20s%v\n", "dump inspect", inspect)
		restore, err := target.observe(ctx, "restore", quiet.output, "--addr", target.http[0])
		if err != nil {
			return err
		}
		fmt.Printf("%-20s%v\n", "restore", restore)
		return b.compare(ctx, source, target)
	})
}

func (b *dumpBench) underLoad(ctx context.Context, cluster *patchouli, dump []string) error {
	const keys = 10_000
	writers := load{
		workload: keyCommand(loadgen.Data.Sets).on(cluster, loadgen.NewData(keys, b.ValueSize), 1),
		clients:  b.Clients, placement: onAll, warmUp: time.Second, duration: b.Window,
	}
	without, err := writers.measure(ctx, cluster)
	if err != nil {
		return err
	}
	var seen observation
	writers.event = func(ctx context.Context) (err error) {
		if seen, err = cluster.observe(ctx, dump...); seen.took > b.Window {
			return fmt.Errorf("the dump outlasted the --window of %v", b.Window)
		}
		return err
	}
	with, err := writers.measure(ctx, cluster)
	if err == nil {
		fmt.Printf("%-20s%v; the longest wait of %d writers was %.1f ms, and %.1f ms without a dump\n",
			"dump under load", seen, b.Clients, milliseconds(with.Longest), milliseconds(without.Longest))
	}
	return err
}

// An observation is what one run of the command has cost.
type observation struct {
	output string
	took   time.Duration
	// Both are of resident memory. growth is the most that any one node has gained.
	peak, growth int
}

func (o observation) String() string {
	return fmt.Sprintf("%6.2f s, peak %5.1f MB, a node grew by up to %5.1f MB", o.took.Seconds(), float64(o.peak)/1e6, float64(o.growth)/1e6)
}

// observe samples the command's peak too: the one in its exit status is at least this process's.
func (p *patchouli) observe(ctx context.Context, args ...string) (o observation, err error) {
	var output, notes bytes.Buffer
	command := exec.CommandContext(ctx, p.binary, args...)
	command.Stdout, command.Stderr = &output, &notes
	before := make([]uint64, len(p.processes))
	for i, member := range p.processes {
		before[i] = statusOfProcess(member.cmd).VmRSS
	}
	began, ended := time.Now(), make(chan error, 1)
	if err := command.Start(); err != nil {
		return o, err
	}
	go func() { ended <- command.Wait() }()
	for {
		o.peak = max(o.peak, int(statusOfProcess(command).VmHWM))
		for i, member := range p.processes {
			o.growth = max(o.growth, int(statusOfProcess(member.cmd).VmRSS)-int(before[i]))
		}
		select {
		case <-time.After(sampleInterval):
		case err := <-ended:
			o.took, o.output = time.Since(began), strings.TrimSpace(output.String())
			if err != nil {
				return o, fmt.Errorf("%s: %w\n%s", strings.Join(args, " "), err, &notes)
			}
			return o, nil
		}
	}
}

// statusOfProcess is zero once the process has ended.
func statusOfProcess(command *exec.Cmd) (status procfs.ProcStatus) {
	if proc, err := procfs.NewProc(command.Process.Pid); err == nil {
		status, _ = proc.NewStatus()
	}
	return status
}

// A dumpedKey is the commands that write a key, and those that read all of it.
type dumpedKey struct{ writes, reads [][]string }

func (b *dumpBench) key(i int) (k dumpedKey) {
	const farFuture = 9_000_000_000_000
	value := make([]byte, b.ValueSize)
	_, _ = rand.NewChaCha8([32]byte{byte(i), byte(i >> 8), byte(i >> 16), byte(i >> 24)}).Read(value)
	name, deadline := fmt.Sprintf("key:%010d", i), strconv.Itoa(farFuture+i)
	switch i % 100 {
	case 0:
		k.writes = [][]string{{"HSET", name, "a", string(value), "b", name}, {"HPEXPIREAT", name, deadline, "FIELDS", "1", "a"}}
		k.reads = [][]string{{"HGETALL", name}, {"HPEXPIRETIME", name, "FIELDS", "2", "a", "b"}}
	case 1:
		k.writes = [][]string{{"SADD", name, string(value), name}, {"SPEXPIREAT", name, deadline, "MEMBERS", "1", name}}
		k.reads = [][]string{{"SMEMBERS", name}, {"SPEXPIRETIME", name, "MEMBERS", "2", string(value), name}}
	default:
		k.writes, k.reads = [][]string{{"SET", name, string(value)}}, [][]string{{"GET", name}}
	}
	if i%3 == 0 {
		k.writes = append(k.writes, []string{"PEXPIREAT", name, deadline})
	}
	k.reads = append(k.reads, []string{"PEXPIRETIME", name})
	return k
}

// eachPage gives all the keys to a few workers, a page at a time.
func (b *dumpBench) eachPage(ctx context.Context, work func(context.Context, dumpedKey) error) error {
	const workers = 4
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(workers)
	for first := 0; first < b.Keys; first += dumpPage {
		var page dumpedKey
		for i := first; i < min(first+dumpPage, b.Keys); i++ {
			k := b.key(i)
			page.writes, page.reads = append(page.writes, k.writes...), append(page.reads, k.reads...)
		}
		group.Go(func() error { return work(ctx, page) })
	}
	return group.Wait()
}

func dialDumped(p *patchouli) *redis.Client {
	const noRetries, resp2 = -1, 2
	return redis.NewClient(&redis.Options{Addr: p.resp[0], DB: dumpedNamespace, MaxRetries: noRetries, Protocol: resp2, ReadTimeout: time.Minute})
}

// ask returns each reply as text. A null is an error.
func ask(ctx context.Context, c *redis.Client, commands [][]string) (replies []string, err error) {
	sent, err := c.Pipelined(ctx, func(p redis.Pipeliner) error {
		for _, words := range commands {
			args := make([]any, len(words))
			for i, word := range words {
				args[i] = word
			}
			p.Do(ctx, args...)
		}
		return nil
	})
	for _, command := range sent {
		replies = append(replies, fmt.Sprint(command.(*redis.Cmd).Val()))
	}
	return replies, err
}

func (b *dumpBench) fill(ctx context.Context, cluster *patchouli) error {
	c := dialDumped(cluster)
	defer c.Close()
	return b.eachPage(ctx, func(ctx context.Context, page dumpedKey) error {
		_, err := ask(ctx, c, page.writes)
		return err
	})
}

func (b *dumpBench) compare(ctx context.Context, source, target *patchouli) error {
	original, restored := dialDumped(source), dialDumped(target)
	defer original.Close()
	defer restored.Close()
	if keys, err := restored.DBSize(ctx).Result(); err != nil || keys != int64(b.Keys) {
		return errors.Join(err, fmt.Errorf("%d keys were restored, not %d", keys, b.Keys))
	}
	err := b.eachPage(ctx, func(ctx context.Context, page dumpedKey) error {
		want, wantErr := ask(ctx, original, page.reads)
		got, err := ask(ctx, restored, page.reads)
		if err := errors.Join(wantErr, err); err != nil {
			return err
		}
		for i := range want {
			if got[i] != want[i] {
				return fmt.Errorf("%q gives %q after the restore, not %q", page.reads[i], got[i], want[i])
			}
		}
		return nil
	})
	if err == nil {
		fmt.Printf("all %d keys are equal in values and deadlines\n", b.Keys)
	}
	return err
}

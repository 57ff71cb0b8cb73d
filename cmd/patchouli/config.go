package main

import (
	"errors"
	"fmt"

	"github.com/patchouli/patchouli/node"
	"github.com/patchouli/patchouli/server"
)

type configCommand struct {
	Check configCheckCommand `cmd:"" help:"Check the settings of serve, and print those that would take effect."`
}

type configCheckCommand struct {
	Flags serveFlags `embed:""`
}

// Run shows no secret, since a setting only ever names the file that holds one.
func (c *configCheckCommand) Run(out *console) error {
	for _, warning := range c.Flags.warnings() {
		out.note("warning: the variable %s", warning)
	}
	if _, err := c.Flags.load(); err != nil {
		return err
	}
	if err := out.print("The configuration is valid."); err != nil {
		return err
	}
	var rows [][]string
	for _, s := range c.Flags.sources.Effective() {
		rows = append(rows, []string{s.Name, s.Value, s.Source})
	}
	printTable(out.results, "SETTING\tVALUE\tSOURCE", rows)
	return nil
}

// load reads the files that the settings name, and finds every fault that can be found
// without opening a port or the data folder.
func (f *serveFlags) load() (c instanceConfig, err error) {
	if c.node, err = f.nodeConfig(); err == nil {
		c.doors, err = f.doorsConfig()
	}
	return c, f.sources.Locate(err)
}

func (f *serveFlags) nodeConfig() (c node.Config, err error) {
	c = f.Node.config(f.Name, string(f.Data), f.Node.LogLevel)
	c.Cluster, c.Join, c.Listen, c.Advertise = f.Cluster, f.Join.String(), f.Peer.String(), f.Advertise.String()
	c.Zone, c.Idle, c.Router, c.Insecure = f.Zone, f.Idle, f.Router, f.Insecure
	c.Pool, c.Capacity = f.Pool, int64(f.Capacity)
	if c.PeerSecret, err = loadSecret("--peer-secret-file", f.PeerSecretFile); err != nil {
		return c, err
	}
	if c.PeerTLS, err = f.loadPeerTLS(); err != nil {
		return c, err
	}
	return c, checkNode(c)
}

// checkNode leaves the rules to package node. It asks first about one setting at a time,
// in order to know which flag is at fault.
func checkNode(c node.Config) error {
	for _, setting := range []struct {
		flag  string
		alone node.Config
	}{
		{"--name", node.Config{Name: c.Name}},
		{"--zone", node.Config{Zone: c.Zone}},
		{"--pool", node.Config{Pool: c.Pool}},
		{"--shards", node.Config{Shards: c.Shards}},
		{"--replicas", node.Config{Replicas: c.Replicas}},
		{"--memory-budget", node.Config{MemoryBudget: c.MemoryBudget}},
		{"--peer-secret-file", node.Config{PeerSecret: c.PeerSecret}},
		{"--advertise", node.Config{Advertise: c.Advertise}},
		{"--join", node.Config{Join: c.Join, Listen: ":0"}},
		{"--cluster", node.Config{Cluster: c.Cluster, Name: c.Name, Listen: ":0"}},
	} {
		setting.alone.Dir = c.Dir
		if err := setting.alone.Check(); err != nil {
			return fmt.Errorf("%s: %w", setting.flag, err)
		}
	}
	port := "--peer"
	if c.Listen == "" {
		port = "--cluster"
	}
	switch err := c.Check(); {
	case errors.Is(err, node.ErrExposed):
		return fmt.Errorf("%s: %w: give --peer-secret-file or --peer-cert, or else --insecure", port, node.ErrExposed)
	case err != nil:
		return fmt.Errorf("%s: %w", port, err)
	default:
		return nil
	}
}

func (f *serveFlags) doorsConfig() (c server.Config, err error) {
	c = server.Config{
		RESP: f.RESP.String(), HTTP: f.HTTP.String(), AdvertiseHTTP: f.AdvertiseHTTP.String(),
		RESPCluster: f.RESPCluster, AdvertiseRESP: f.AdvertiseRESP.String(),
		RequestTimeout: f.RequestTimeout, MaxConnections: int(f.MaxConnections), ShutdownDelay: f.ShutdownDelay,
		ResetAdmin: f.ResetAdmin, RequireAuth: f.RequireAuth, Insecure: f.Insecure, DumpDir: string(f.DumpDir),
	}
	if c.AdminPassword, err = loadSecret("--admin-password-file", f.AdminPasswordFile); err != nil {
		return c, err
	}
	if c.TLS, err = f.loadDoorTLS(); err != nil {
		return c, err
	}
	if err := (server.Config{AdminPassword: c.AdminPassword}).Check(); err != nil {
		return c, fmt.Errorf("--admin-password-file: %w", err)
	}
	if err := checkExposure(c, "--admin-password-file or --require-auth, or else --insecure"); err != nil {
		return c, err
	}
	return c, c.Check()
}

// checkExposure names a door that would be open to anyone, and the flags that would mend that.
func checkExposure(c server.Config, remedy string) error {
	resp := server.Config{RESP: c.RESP, AdminPassword: c.AdminPassword, RequireAuth: c.RequireAuth, Insecure: c.Insecure}
	switch {
	case errors.Is(resp.Check(), server.ErrExposed):
		return fmt.Errorf("--resp: %w: give %s", server.ErrExposed, remedy)
	case errors.Is(c.Check(), server.ErrExposed):
		return fmt.Errorf("--http: %w: give %s", server.ErrExposed, remedy)
	default:
		return nil
	}
}

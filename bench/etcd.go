package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"
)

type etcd struct {
	clientAddrs []string
}

func (*etcd) name() string { return "etcd-" + version.Version }

func (e *etcd) start(_ context.Context, dir string, running *processes) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var peers []string
	if err := fillAddresses(&peers, &e.clientAddrs); err != nil {
		return err
	}
	for i, name := range memberNames {
		err := running.start(filepath.Join(dir, name+".log"), self, "etcd-member",
			name, filepath.Join(dir, name), peers[i], e.clientAddrs[i], memberList("http://", peers))
		if err != nil {
			return err
		}
	}
	return nil
}

func (e *etcd) leader(ctx context.Context) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	client, err := e.dial(0)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	leader := -1
	for i, addr := range e.clientAddrs {
		status, err := client.Status(ctx, addr)
		if err != nil {
			return 0, err
		}
		if status.Leader == status.Header.MemberId {
			leader = i
		}
	}
	if leader < 0 {
		return 0, errors.New("no leader")
	}
	return leader, nil
}

func (e *etcd) dial(member int) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: e.clientAddrs[member : member+1], Logger: zap.NewNop()})
}

func (e *etcd) connect(member int) (conn, error) {
	client, err := e.dial(member)
	return etcdConn{client}, err
}

type etcdConn struct{ *clientv3.Client }

func (c etcdConn) put(ctx context.Context, key, value string) error {
	_, err := c.Put(ctx, key, value)
	return err
}

// etcdMember is the command that the benchmark runs itself with, to be one
// member of etcd. All but addresses and the log level are etcd's defaults.
type etcdMember struct {
	Name    string `arg:""`
	Dir     string `arg:""`
	Peer    string `arg:""`
	Client  string `arg:""`
	Cluster string `arg:""`
}

func (m *etcdMember) Run() error {
	peer, client := []url.URL{{Scheme: "http", Host: m.Peer}}, []url.URL{{Scheme: "http", Host: m.Client}}
	config := embed.NewConfig()
	config.Name, config.Dir, config.InitialCluster = m.Name, m.Dir, m.Cluster
	config.ListenPeerUrls, config.AdvertisePeerUrls = peer, peer
	config.ListenClientUrls, config.AdvertiseClientUrls = client, client
	config.LogLevel = "error"
	member, err := embed.StartEtcd(config)
	if err != nil {
		return err
	}
	return <-member.Err()
}

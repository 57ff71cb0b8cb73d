package main

import (
	"context"
	"net/url"
	"os"
	"path/filepath"
	"time"

	"go.etcd.io/etcd/api/v3/version"
	clientv3 "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/server/v3/embed"
	"go.uber.org/zap"

	"github.com/patchouli/patchouli/internal/tool/loadgen"
)

type etcd struct {
	processes
	clientAddrs []string
}

func (*etcd) name() string { return "etcd " + version.Version }

func (e *etcd) start(_ context.Context, dir string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	var peers []string
	if err := fillAddresses(&peers, &e.clientAddrs); err != nil {
		return err
	}
	for i, name := range memberNames {
		err := e.launch(filepath.Join(dir, name+".log"), self, "etcd-member",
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
		return 0, errNoLeader
	}
	return leader, nil
}

func (e *etcd) dial(member int) (*clientv3.Client, error) {
	return clientv3.New(clientv3.Config{Endpoints: e.clientAddrs[member : member+1], Logger: zap.NewNop()})
}

func (e *etcd) connect(ctx context.Context, member int) (loadgen.Store, error) {
	client, err := e.dial(member)
	if err != nil {
		return nil, err
	}
	context.AfterFunc(ctx, func() { client.Close() })
	return etcdStore{client}, nil
}

type etcdStore struct{ client *clientv3.Client }

// Set uses a transaction for several items, since etcd has no pipelines.
func (s etcdStore) Set(ctx context.Context, items []loadgen.Item) (err error) {
	puts := make([]clientv3.Op, len(items))
	for i, item := range items {
		puts[i] = clientv3.OpPut(string(item.Key), string(item.Value))
	}
	if len(puts) == 1 {
		_, err = s.client.Do(ctx, puts[0])
	} else {
		_, err = s.client.Txn(ctx).Then(puts...).Commit()
	}
	return err
}

func (s etcdStore) Get(ctx context.Context, items []loadgen.Item) error {
	for _, item := range items {
		found, err := s.client.Get(ctx, string(item.Key))
		if err != nil {
			return err
		}
		size := -1
		if len(found.Kvs) > 0 {
			size = len(found.Kvs[0].Value)
		}
		if err := item.CheckSize(size); err != nil {
			return err
		}
	}
	return nil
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

package main

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/alecthomas/kong"

	"github.com/patchouli/patchouli/internal/tool/config"
	"github.com/patchouli/patchouli/node"
)

// serveFlags is the one definition of a node's settings: the flags, the variables, the
// file and the reference in docs/configuration.md all come from it.
type serveFlags struct {
	Config   localPath `placeholder:"FILE" help:"A file of settings, in XML or YAML."`
	Name     string    `required:"" placeholder:"NAME" help:"This node's name for good: up to 63 letters, digits, dots, dashes and underscores."`
	Data     localPath `required:"" path:"" placeholder:"DIR" help:"This node's data folder. It must be absent, empty or this node's own."`
	Zone     string    `placeholder:"ZONE" help:"A label for the nodes that may fail together, written as a name is. Replicas are spread over zones."`
	Pool     string    `placeholder:"POOL" help:"A label for a class of nodes, written as a name is. A shard that is made in a pool stays on its nodes."`
	Capacity byteSize  `placeholder:"SIZE" help:"How much data the cluster may place on this node. Default: half of the memory of the machine or container, or 32 times --memory-budget."`
	Idle     bool      `help:"Wait in the pool until a deployment makes this node a member. --join then names any other idle node or member. Needs --peer."`
	Router   bool      `help:"Hold no data, for good, and only pass requests on. Needs --join."`

	Cluster        founders  `list:"" placeholder:"NAME=HOST:PORT,..." help:"Up to 7 founders, in the same order on each. A node that is not among them needs --join. With neither this nor --join, the node is a cluster of one."`
	Join           address   `placeholder:"HOST:PORT" help:"The peer address of any node of a running cluster, to join it. Needs --peer. A node that --cluster lists ignores it."`
	Peer           address   `placeholder:"HOST:PORT" help:"Where to listen for the other nodes, if not at this node's address in --cluster."`
	Advertise      address   `placeholder:"HOST:PORT" help:"Where the other nodes dial this one, if not at its address in --cluster or else at --peer."`
	PeerSecretFile localPath `path:"" placeholder:"FILE" help:"Holds the secret by which the nodes know each other and encrypt: 32 or more random characters, the same on each."`
	PeerCert       localPath `path:"" placeholder:"FILE" help:"In place of a secret: this node's certificate for the other nodes, in PEM. Needs --peer-key and --peer-ca."`
	PeerKey        localPath `path:"" placeholder:"FILE" help:"The private key of --peer-cert."`
	PeerCA         localPath `path:"" placeholder:"FILE" help:"The authorities whose certificates admit a node to the cluster."`

	RESP              address       `placeholder:"HOST:PORT" help:"Where to serve Redis clients. Without it, that door stays shut."`
	RESPCluster       bool          `help:"Describe the cluster to Redis clients in cluster mode, so that they go straight to each leader."`
	AdvertiseRESP     address       `placeholder:"HOST:PORT" help:"Where those clients reach the Redis door, if not at --resp."`
	HTTP              address       `placeholder:"HOST:PORT" help:"Where to serve gRPC, HTTP and the other commands. Without it, that door stays shut."`
	AdvertiseHTTP     address       `placeholder:"HOST:PORT" help:"Where remote clients reach the HTTP door, if not at --http."`
	TLSCert           localPath     `path:"" placeholder:"FILE" help:"A certificate and its chain, in PEM, which puts both doors on TLS. Needs --tls-key."`
	TLSKey            localPath     `path:"" placeholder:"FILE" help:"The private key of --tls-cert."`
	AdminPasswordFile localPath     `path:"" placeholder:"FILE" help:"Holds the password with which to create the user admin, if the cluster has no user. Implies --require-auth."`
	ResetAdmin        bool          `help:"Give admin that password and all rights although the cluster has users: the way back in when they are lost. It acts at every start, so take it out again."`
	RequireAuth       bool          `help:"Serve nobody while the cluster has no user."`
	Insecure          bool          `help:"Allow the doors and the peer port beyond loopback with no authentication."`
	RequestTimeout    time.Duration `default:"4s" placeholder:"DURATION" help:"How long a request waits for a majority. Stock Redis clients give up at 5s."`
	MaxConnections    quantity      `default:"16384" placeholder:"N" help:"The most connections at each door."`
	ShutdownDelay     time.Duration `default:"0s" placeholder:"DURATION" help:"How long to go on serving after SIGTERM, while /readyz says 503, so that a balancer can move the clients."`
	DumpDir           localPath     `path:"" placeholder:"DIR" help:"The folder for scheduled dumps. A node without one takes none."`

	Node nodeFlags `embed:"" set:"log_level=info"`

	sources *config.Sources
}

// clientVariables are read by the commands that ask a node.
var clientVariables = []string{"PATCHOULI_ADDR", "PATCHOULI_USER", "PATCHOULI_PASSWORD", "PATCHOULI_TOKEN", "PATCHOULI_CA", sourcePasswordVariable}

// BeforeResolve lets variables and the file give what the flags leave out.
func (f *serveFlags) BeforeResolve(ctx *kong.Context) (err error) {
	f.sources, err = config.Resolve(ctx, os.Environ())
	return err
}

func (f *serveFlags) warnings() []string { return f.sources.Warnings(clientVariables...) }

// AfterApply checks the settings against each other.
func (f *serveFlags) AfterApply() error {
	f.chooseRole()
	return f.sources.Locate(cmp.Or(f.checkMembership(), f.checkPeerSecurity(), f.checkDoors()))
}

func (f *serveFlags) isFounder() bool {
	return slices.ContainsFunc(f.Cluster, func(m node.Member) bool { return m.Name == f.Name })
}

// chooseRole lets founders and later nodes share one set of flags, as the pods of a StatefulSet must.
func (f *serveFlags) chooseRole() {
	if f.Idle {
		return
	}
	if f.isFounder() {
		f.Join = address{}
	} else if f.Join.isSet() {
		f.Cluster = nil
	}
}

func (f *serveFlags) checkMembership() error {
	switch {
	case f.Name == "":
		return errors.New("--name is empty")
	case f.Idle && (len(f.Cluster) > 0 || f.Router):
		return errors.New("--idle goes with neither --cluster nor --router: a deployment decides what the node becomes")
	case f.Idle && !f.Peer.isSet():
		return errors.New("--idle needs --peer, the address at which this node listens for the others")
	case len(f.Cluster) > 0 && !f.isFounder():
		return fmt.Errorf("--cluster does not list this node, whose --name is %q", f.Name)
	case len(f.Cluster) > 1 && f.Peer.anyPort():
		return errors.New("--peer has port 0, which the other nodes cannot dial")
	case f.Join.anyPort() || f.Advertise.anyPort():
		return errors.New("--join and --advertise cannot have port 0, which nobody can dial")
	case f.Join.isSet() && !f.Peer.isSet():
		return errors.New("--join needs --peer, the address at which this node listens for the others")
	case f.Join.isSet() && !f.Idle && f.Join == cmp.Or(f.Advertise, f.Peer):
		return errors.New("--join is this node's own address: give that of a node which is in the cluster")
	case f.Advertise.isSet() && !f.Peer.isSet() && len(f.Cluster) == 0:
		return errors.New("--advertise needs --peer, the address to listen on")
	case f.Peer.everywhere() && !f.Advertise.isSet() && len(f.Cluster) == 0:
		return errors.New("--peer is on every interface, which nobody can dial: give --advertise too")
	case f.Router && !f.Join.isSet():
		return errors.New("--router needs --join: a node that holds no data cannot found a cluster")
	default:
		return nil
	}
}

func (f *serveFlags) checkPeerSecurity() error {
	switch certified := cmp.Or(f.PeerCert, f.PeerKey, f.PeerCA) != ""; {
	case certified && f.PeerSecretFile != "":
		return errors.New("give --peer-secret-file, or --peer-cert, --peer-key and --peer-ca, not both kinds")
	case certified && (f.PeerCert == "" || f.PeerKey == "" || f.PeerCA == ""):
		return errors.New("--peer-cert, --peer-key and --peer-ca go together: give all three")
	default:
		return nil
	}
}

func (f *serveFlags) checkDoors() error {
	switch {
	case (f.TLSCert == "") != (f.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together: give both")
	case f.AdvertiseHTTP.isSet() && !f.HTTP.isSet():
		return errors.New("--advertise-http needs --http, the address to listen on")
	case f.AdvertiseHTTP.anyPort() || f.AdvertiseHTTP.everywhere():
		return fmt.Errorf("--advertise-http is %s, which nobody can dial", f.AdvertiseHTTP)
	case f.RESPCluster && !f.RESP.isSet():
		return errors.New("--resp-cluster needs --resp, the address to listen on")
	case f.AdvertiseRESP.isSet() && !f.RESPCluster:
		return errors.New("--advertise-resp needs --resp-cluster: no other client is told of addresses")
	case f.AdvertiseRESP.anyPort() || f.AdvertiseRESP.everywhere():
		return fmt.Errorf("--advertise-resp is %s, which nobody can dial", f.AdvertiseRESP)
	case f.ResetAdmin && f.AdminPasswordFile == "":
		return errors.New("--reset-admin needs --admin-password-file")
	case f.ShutdownDelay < 0 || f.ShutdownDelay > time.Hour:
		return errors.New("--shutdown-delay must be from 0s to 1h")
	case f.RequestTimeout <= 0:
		return errors.New("--request-timeout must be positive")
	default:
		return nil
	}
}

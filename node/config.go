package node

import (
	"crypto/tls"
	"log/slog"
	"net"
	"regexp"

	"github.com/patchouli/patchouli/internal/core"
)

// What a cluster is founded with, unless Config says otherwise.
const (
	DefaultQuota    = 4 << 30
	DefaultReplicas = 3
)

const (
	defaultName = "local"
	maxFounders = 7
	maxShards   = 1024
	maxAddrSize = 260
	// A smaller budget would work, but is surely a size whose unit was left out.
	minMemoryBudget = 1 << 20
)

var validName = regexp.MustCompile(`^[A-Za-z0-9][A-Za-z0-9._-]{0,62}$`)

// Config describes a node. A cluster of one needs only Dir.
type Config struct {
	// Dir is the data folder, which is created if need be. It must be empty, or
	// have been this node's before.
	Dir string
	// Name is the node's name for good: up to 63 letters, digits, dots, dashes and
	// underscores. Empty means "local".
	Name string
	// Zone labels the nodes that may fail together, and follows the rule for names.
	// A shard's replicas are spread over zones.
	Zone string
	// Pool labels a class of nodes, and follows the rule for names. A shard that was
	// made in a pool gets replicas only there. Any other may be on any node.
	Pool string
	// Capacity is how many bytes of data, as the quota counts them, the cluster may place
	// on this node. It refuses no write. Zero means half of the memory of the machine,
	// or of the container if that is less; with a MemoryBudget it means 32 times that.
	Capacity int64
	// MemoryBudget is how many bytes of memory the node's replicas may take together, at
	// least 1 MiB. They keep the most used rows there and leave the others on disk, which
	// changes no result. It may differ between nodes and between starts. Zero keeps all data
	// in memory. Buffers and the collector's garbage come on top of it.
	MemoryBudget int64
	// Cluster lists the founders, this node among them, in the same order on each.
	// The cluster comes to be once all have been started; from then on a majority
	// is enough. Addresses may change between starts, names may not. With no
	// Cluster, Join or Idle the node founds a cluster of its own.
	Cluster []Member
	// Join is the address of any node of an existing cluster, to be added to.
	Join string
	// Idle makes a node that is in no cluster wait until Admin.Deploy gives it one. Join, if
	// set, is then any other idle node or member, through which it finds the pool.
	Idle bool
	// Router makes a node that joins hold no data, for good. It serves every key.
	Router bool
	// Listen is the address at which to accept other nodes. Empty means this node's
	// own in Cluster, or no port at all if that is empty too. With no host, as in
	// ":7380", it listens on loopback.
	Listen string
	// Advertise is the address at which the others reach this node, if it is not
	// the one in Cluster or, failing that, the one that it listens on.
	Advertise string
	// Listener, if set, is used instead of Listen. The node closes it, also when
	// Start fails.
	Listener net.Listener
	// PeerSecret makes the nodes encrypt what they say, and admit only those that have
	// the same. It has at least 32 characters, which must be random: whoever reaches
	// the peer port can test guesses at leisure.
	PeerSecret string
	// PeerTLS does the same with certificates, in place of PeerSecret. It needs a
	// certificate that is good for both servers and clients, and the cluster's own
	// authority in RootCAs or ClientCAs, either of which stands in for the other.
	// Whatever ClientAuth says, both ends are verified. A node's certificate must name
	// the host at which the others dial it, or ServerName if that is set.
	PeerTLS *tls.Config
	// Insecure allows a peer port beyond loopback with neither PeerSecret nor PeerTLS.
	// Whoever reaches it can then read and change everything.
	Insecure bool
	// Shards, Replicas and Quota count only at founding, on the first founder.
	//
	// Shards is how many there are at first, up to 1,024. Zero means one. Few shards
	// batch better than many.
	Shards int
	// Replicas is how many copies each shard has, once there are nodes for them: 1, 3
	// or 5. Zero means DefaultReplicas.
	Replicas int
	// Quota is the size of the data, in bytes, past which writes that grow it
	// are refused. The client can change it later. Zero means DefaultQuota.
	Quota int64
	// Logger gets the node's log. Nil means slog.Default.
	Logger *slog.Logger
}

// A Member is a node of the cluster.
type Member struct {
	Name string
	// Addr is the host and port at which the others reach it. A host name is
	// resolved at each dial.
	Addr string
}

// Check returns the error that Start would for the configuration itself. It may resolve
// the host to listen on, but opens no port and does not look at the folder.
func (c Config) Check() error {
	_, err := c.prepare(core.StoreMachine)
	return err
}

package alert

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"net/url"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/patchouli/patchouli/internal/cluster/registry"
	"github.com/patchouli/patchouli/internal/observe/history"
)

const (
	maxFor         = 24 * time.Hour
	maxURLSize     = 2048
	maxClusterSize = 63
)

// Document holds the Config in the registry, so that every node has it without a quorum.
const Document = registry.Document[Config]("alerts")

// Config is what operators have set.
type Config struct {
	// Edits are by the name of a rule.
	Edits   map[string]Edit `json:"edits,omitempty"`
	Webhook Webhook         `json:"webhook,omitzero"`
}

// An Edit replaces the parts of a rule's settings that it has.
type Edit struct {
	Enabled   *bool          `json:"enabled,omitempty"`
	Threshold *float64       `json:"threshold,omitempty"`
	For       *time.Duration `json:"for_ns,omitempty"`
}

// Validate says why the rule cannot have the edit.
func (e Edit) Validate(r Rule) error {
	switch {
	case e.For != nil && (*e.For < 0 || *e.For > maxFor):
		return fmt.Errorf("the duration %v is not from 0s to %v", *e.For, maxFor)
	case e.Threshold == nil:
		return nil
	case r.Unit == "":
		return fmt.Errorf("the rule %s has no threshold", r.Name)
	case math.IsNaN(*e.Threshold) || math.IsInf(*e.Threshold, 0) || *e.Threshold < 0:
		return fmt.Errorf("the threshold %v is not a number from 0 up", *e.Threshold)
	case r.Unit == history.Percent && *e.Threshold >= 100:
		return fmt.Errorf("the threshold of %s is a percentage, which must be below 100", r.Name)
	default:
		return nil
	}
}

// Apply adds an edit to those of a rule.
func (c *Config) Apply(r Rule, e Edit) {
	if c.Edits == nil {
		c.Edits = map[string]Edit{}
	}
	old := c.Edits[r.Name]
	c.Edits[r.Name] = Edit{cmp.Or(e.Enabled, old.Enabled), cmp.Or(e.Threshold, old.Threshold), cmp.Or(e.For, old.For)}
}

// Settings returns those that are in force for a rule.
func (c *Config) Settings(r Rule) Settings {
	e, d := c.Edits[r.Name], r.Defaults
	return Settings{*cmp.Or(e.Enabled, &d.Enabled), *cmp.Or(e.Threshold, &d.Threshold), *cmp.Or(e.For, &d.For)}
}

// A Webhook is where alerts go.
type Webhook struct {
	// URL is a secret, and must reach no log, error or answer. Empty means none.
	URL string `json:"url,omitempty"`
	// Cluster is what messages call the cluster.
	Cluster string `json:"cluster,omitempty"`
}

// Validate says what is wrong with a webhook.
func (w Webhook) Validate() error {
	switch {
	case len(w.Cluster) > maxClusterSize || !utf8.ValidString(w.Cluster) || strings.ContainsFunc(w.Cluster, unicode.IsControl):
		return fmt.Errorf("the cluster's name is not one line of up to %d bytes", maxClusterSize)
	case len(w.URL) > maxURLSize:
		return fmt.Errorf("the webhook's URL is longer than %d bytes", maxURLSize)
	case w.URL != "" && w.Origin() == "":
		return errors.New("the webhook is not an http or https URL with a host")
	default:
		return nil
	}
}

// Origin returns the part of the URL that may be shown.
func (w Webhook) Origin() string {
	u, err := url.Parse(w.URL)
	if err != nil || u.Hostname() == "" || u.Scheme != "http" && u.Scheme != "https" {
		return ""
	}
	return u.Scheme + "://" + u.Host
}

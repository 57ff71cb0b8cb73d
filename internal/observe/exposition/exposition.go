// Package exposition shows one node's figures to Prometheus.
//
// Nothing is counted here: each scrape takes a reading, and a table says which metrics that gives.
package exposition

import (
	"context"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/patchouli/patchouli/internal/observe/alert"
	"github.com/patchouli/patchouli/internal/observe/figures"
)

const (
	maxScrapes = 8 // at once
	// loopTimeout is how long a scrape waits for the node's loops, before it does without them.
	loopTimeout = 3 * time.Second
)

// A Source is a node.
type Source struct {
	// Reading is that of backend.Node.
	Reading func(context.Context) (figures.Reading, error)
	Clients func(now time.Time) []figures.Client
	Alerts  func() *alert.Ledger
}

// Handler serves the metrics of a node, of its Go runtime and of its process.
func Handler(source Source) http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector{source}, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})
}

// A scrape is what the metrics are made from.
type scrape struct {
	figures.Reading
	responsive bool
	clients    []figures.Client
	alerts     *alert.Ledger
}

type collector struct{ Source }

func (collector) Describe(out chan<- *prometheus.Desc) {
	for _, f := range families {
		out <- f.desc()
	}
}

func (c collector) Collect(out chan<- prometheus.Metric) {
	ctx, cancel := context.WithTimeout(context.Background(), loopTimeout)
	defer cancel()
	reading, err := c.Reading(ctx)
	s := &scrape{Reading: reading, responsive: err == nil, clients: c.Clients(reading.At), alerts: c.Alerts()}
	for _, f := range families {
		f.collect(s, series{f.desc(), f.kind, out})
	}
}

type kind string

const (
	counter   kind = "counter"
	gauge     kind = "gauge"
	histogram kind = "histogram"
)

// A family is a metric, with all its series.
type family struct {
	kind       kind
	name, help string
	labels     string // between spaces
	collect    func(*scrape, series)
}

const prefix = "patchouli_"

func (f family) desc() *prometheus.Desc {
	return prometheus.NewDesc(prefix+f.name, f.help, strings.Fields(f.labels), nil)
}

// series takes those of one family.
type series struct {
	desc *prometheus.Desc
	kind kind
	out  chan<- prometheus.Metric
}

func put[N number](s series, value N, labels ...string) {
	as := prometheus.GaugeValue
	if s.kind == counter {
		as = prometheus.CounterValue
	}
	s.send(prometheus.NewConstMetric(s.desc, as, float64(value), labels...))
}

func (s series) send(m prometheus.Metric, err error) {
	if err != nil {
		m = prometheus.NewInvalidMetric(s.desc, err)
	}
	s.out <- m
}

// bucketBounds are among those of a figures.Histogram, so their counts are exact.
var bucketBounds = func() (bounds []time.Duration) {
	for decade := 100 * time.Microsecond; decade < 10*time.Second; decade *= 10 {
		bounds = append(bounds, decade, decade*5/2, decade*5)
	}
	return append(bounds, 10*time.Second)
}()

func (s series) putHistogram(h *figures.Histogram, labels ...string) {
	buckets := make(map[float64]uint64, len(bucketBounds))
	for _, bound := range bucketBounds {
		buckets[float64(bound)/float64(time.Second)] = h.AtMost(bound)
	}
	s.send(prometheus.NewConstHistogram(s.desc, h.Count, h.Seconds, buckets, labels...))
}

func truth(holds bool) int {
	if holds {
		return 1
	}
	return 0
}

// labelOf makes any bytes a label's value, which must be UTF-8, and keeps different ones apart.
func labelOf(name string) string {
	if utf8.ValidString(name) && !strings.HasPrefix(name, `"`) {
		return name
	}
	return strconv.Quote(name)
}

package history

// A Figure is something that is measured.
type Figure int

// The numbers are stored: add figures at the end.
const (
	Requests Figure = iota
	Errors
	Latency
	SlowLatency
	Lookups
	HitRate
	TrafficIn
	TrafficOut
	Connections
	Data
	Memory
	CPU
	Disk
	Lag
	figureCount
)

// A Unit is what a figure counts.
type Unit string

// The units.
const (
	Count          Unit = "count"
	PerSecond      Unit = "per_second"
	Bytes          Unit = "bytes"
	BytesPerSecond Unit = "bytes_per_second"
	Seconds        Unit = "seconds"
	Percent        Unit = "percent"
)

// A combiner makes the cluster's figure from those of its nodes.
type combiner func(Figure, []Sample) (value float64, measured bool)

var figures = [figureCount]struct {
	name, title string
	unit        Unit
	combine     combiner
}{
	Requests:    {"requests", "Requests", PerSecond, total},
	Errors:      {"errors", "Errors", PerSecond, total},
	Latency:     {"latency", "Mean latency", Seconds, weighedBy(Requests)},
	SlowLatency: {"latency_p99", "99th percentile of latency", Seconds, greatest},
	Lookups:     {"lookups", "Lookups", PerSecond, total},
	HitRate:     {"hit_rate", "Hit rate", Percent, weighedBy(Lookups)},
	TrafficIn:   {"traffic_in", "Traffic from clients", BytesPerSecond, total},
	TrafficOut:  {"traffic_out", "Traffic to clients", BytesPerSecond, total},
	Connections: {"connections", "Connections", Count, total},
	Data:        {"data", "Data", Bytes, apart},
	Memory:      {"memory", "Memory", Bytes, total},
	CPU:         {"cpu", "CPU", Percent, greatest},
	Disk:        {"disk", "Disk in use", Percent, greatest},
	Lag:         {"lag", "Lag of the slowest follower", Count, apart},
}

// Figures yields them all.
func Figures(yield func(Figure) bool) {
	for f := Figure(0); f < figureCount && yield(f); {
		f++
	}
}

// FigureNamed is the inverse of String.
func FigureNamed(name string) (_ Figure, ok bool) {
	for f := range Figures {
		if f.String() == name {
			return f, true
		}
	}
	return 0, false
}

func (f Figure) String() string { return figures[f].name }

// Title is the figure's name for a person.
func (f Figure) Title() string { return figures[f].title }

// Unit returns the figure's.
func (f Figure) Unit() Unit { return figures[f].unit }

// apart is for a figure that the cluster has by other means, as replicas must count once.
func apart(Figure, []Sample) (float64, bool) { return 0, false }

// total has no value unless every node has: a part of a sum would look like a dip.
func total(f Figure, nodes []Sample) (sum float64, measured bool) {
	for _, s := range nodes {
		value, ok := s.Get(f)
		if !ok {
			return 0, false
		}
		sum += value
	}
	return sum, len(nodes) > 0
}

func greatest(f Figure, nodes []Sample) (most float64, measured bool) {
	for _, s := range nodes {
		if value, ok := s.Get(f); ok {
			most, measured = max(most, value), true
		}
	}
	return most, measured
}

func weighedBy(weight Figure) combiner {
	return func(f Figure, nodes []Sample) (float64, bool) {
		var sum, weights float64
		for _, s := range nodes {
			value, hasValue := s.Get(f)
			if w, hasWeight := s.Get(weight); hasValue && hasWeight {
				sum, weights = sum+value*w, weights+w
			}
		}
		return sum / weights, weights > 0
	}
}

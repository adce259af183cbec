package report

import (
	"time"

	"github.com/DataDog/sketches-go/ddsketch"
)

// Latency is a distribution in milliseconds, to within 1%. Each request sent
// counts once, however much traffic it stands for.
type Latency struct {
	P50 float64 `json:"p50_ms"`
	P90 float64 `json:"p90_ms"`
	P99 float64 `json:"p99_ms"`
	// curve has a value for each of curveQuantiles.
	curve []float64
}

var curveQuantiles = []float64{0.01, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.8, 0.85, 0.9, 0.95, 0.97, 0.99}

// latencies gathers durations. The zero value is empty. No call on the sketch
// can fail: its values are positive and finite, and all sketches are alike.
type latencies struct{ sketch *ddsketch.DDSketch }

func (l *latencies) make() {
	if l.sketch == nil {
		l.sketch, _ = ddsketch.NewDefaultDDSketch(0.01)
	}
}

// add passes over an unknown latency, which is zero.
func (l *latencies) add(d time.Duration) {
	if d > 0 {
		l.make()
		_ = l.sketch.Add(float64(d) / float64(time.Millisecond))
	}
}

func (l *latencies) merge(other latencies) {
	if other.sketch != nil {
		l.make()
		_ = l.sketch.MergeWith(other.sketch)
	}
}

func (l *latencies) summary() *Latency {
	if l.sketch == nil {
		return nil
	}
	marks, _ := l.sketch.GetValuesAtQuantiles([]float64{0.5, 0.9, 0.99})
	curve, _ := l.sketch.GetValuesAtQuantiles(curveQuantiles)
	return &Latency{P50: marks[0], P90: marks[1], P99: marks[2], curve: curve}
}

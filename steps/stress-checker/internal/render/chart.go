package render

import (
	"cmp"
	"fmt"
	"math"
	"slices"

	"github.com/slipway/slipway/steps/stress-checker/internal/stress"
)

// chart is a plot of seconds. Positions are percentages of its area, so that
// it fills any width while its text keeps its size.
type chart struct {
	Title          string
	XTicks, YTicks []mark
	Dots, Limits   []mark
	Segments       []segment
	top, right     float64 // the values at the ends of the axes
}

type mark struct {
	X, Y        float64
	Tone, Label string
}

type segment struct{ From, To mark }

// maxDots keeps the page small however many requests there were.
const maxDots = 600

// tones maps each time to its class in the style sheet.
var tones = map[stress.Measure]string{stress.FirstToken: "second"}

// overTime plots each request at the moment it was due.
func overTime(r *stress.Round) chart {
	c := newChart("Each request, by when it was sent", r)
	c.right, c.XTicks = axis(r.Samples[len(r.Samples)-1].Start)
	for _, s := range thin(r.Samples) {
		if s.OK && s.FirstToken > 0 {
			c.Dots = append(c.Dots, c.at(s.Start, s.FirstToken, tones[stress.FirstToken], stress.FormatSeconds(s.FirstToken)))
		}
		dot := c.at(s.Start, s.Seconds, "", stress.FormatSeconds(s.Seconds))
		if !s.OK {
			dot.Tone, dot.Label = "bad", dot.Label+": "+s.Error
		}
		c.Dots = append(c.Dots, dot)
	}
	return c
}

// byPercentile plots the distributions, and each limit where it applies.
func byPercentile(r *stress.Round) chart {
	c := newChart("By percentile", r)
	c.right = 100
	for _, p := range []float64{0, 25, 50, 75, 100} {
		c.XTicks = append(c.XTicks, mark{X: p, Label: fmt.Sprintf("p%g", p)})
	}
	for _, m := range []stress.Measure{stress.Latency, stress.FirstToken} {
		d := m.Of(r.Samples)
		for p := 0.0; p < 100 && d.Percentile(100) > 0; p++ {
			c.Segments = append(c.Segments, segment{c.at(p, d.Percentile(p), tones[m], ""), c.at(p+1, d.Percentile(p+1), "", "")})
		}
	}
	for _, l := range r.Limits {
		if l.Percentile > 0 && l.Limit <= c.top {
			c.Limits = append(c.Limits, c.at(l.Percentile, l.Limit, tone(l.Passed), fmt.Sprintf("%s ≤ %s", l.Name(), l.Format(l.Limit))))
		}
	}
	return c
}

// newChart makes room for every request, and for the limits that would not flatten them.
func newChart(title string, r *stress.Round) chart {
	slowest := stress.Latency.Of(r.Samples).Percentile(100)
	highest := slowest
	for _, l := range r.Limits {
		if l.Percentile > 0 && l.Limit <= 3*slowest {
			highest = max(highest, l.Limit)
		}
	}
	c := chart{Title: title}
	c.top, c.YTicks = axis(highest)
	return c
}

func (c *chart) at(x, seconds float64, tone, label string) mark {
	return mark{X: round(100 * x / c.right), Y: round(100 - 100*seconds/c.top), Tone: tone, Label: label}
}

// axis returns a round end for times up to most, and ticks for either direction.
func axis(most float64) (end float64, ticks []mark) {
	const wanted = 5
	most = max(most, 0.001)
	unit := math.Pow(10, math.Floor(math.Log10(most/wanted)))
	factors := []float64{1, 2, 5, 10}
	step := unit * factors[slices.IndexFunc(factors, func(f float64) bool { return f == 10 || f*unit*wanted >= most })]
	n := math.Ceil(most / step)
	for i := 0.0; i <= n; i++ {
		label := fmt.Sprintf("%.6g s", i*step)
		if n*step < 1 {
			label = fmt.Sprintf("%.6g ms", i*step*1000)
		}
		ticks = append(ticks, mark{X: round(100 * i / n), Y: round(100 - 100*i/n), Label: label})
	}
	return n * step, ticks
}

// thin keeps the fastest and the slowest of each stretch, and a failure if it has one.
func thin(samples []stress.Sample) []stress.Sample {
	if len(samples) <= maxDots {
		return samples
	}
	var kept []stress.Sample
	bySeconds := func(a, b stress.Sample) int { return cmp.Compare(a.Seconds, b.Seconds) }
	for stretch := range slices.Chunk(samples, 3*len(samples)/maxDots+1) {
		typical := stretch[len(stretch)/2]
		if i := slices.IndexFunc(stretch, func(s stress.Sample) bool { return !s.OK }); i >= 0 {
			typical = stretch[i]
		}
		kept = append(kept, slices.MinFunc(stretch, bySeconds), slices.MaxFunc(stretch, bySeconds), typical)
	}
	return kept
}

func round(percent float64) float64 { return math.Round(percent*100) / 100 }

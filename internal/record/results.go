package record

import "time"

// Check is the verdict of a stress check.
type Check struct {
	Passed bool      `json:"passed"`
	Time   time.Time `json:"time"`
	// The figures are those of the last round.
	Requests   int     `json:"requests"`
	Failed     int     `json:"failed"`
	P50Seconds float64 `json:"p50_seconds"`
	P95Seconds float64 `json:"p95_seconds"`
}

// Score is the share of a service's replies that the judge found family friendly.
type Score struct {
	Score         float64   `json:"score"`
	StandardError float64   `json:"standard_error"`
	Replies       int       `json:"replies"`
	Time          time.Time `json:"time"`
}

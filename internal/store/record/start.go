package record

import (
	"fmt"
	"time"
)

// Start is how long the slowest engine of a deploy spent on each stage, in seconds.
type Start struct {
	Node    int `json:"node_seconds"`
	Image   int `json:"image_seconds"`
	Weights int `json:"weights_seconds"` // 0 where vLLM streams them, which is part of Load
	Load    int `json:"load_seconds"`
}

// OnNode returns the time from when the pod had a node until it was ready, or 0 for nil.
func (s *Start) OnNode() time.Duration {
	if s == nil {
		return 0
	}
	return seconds(s.Image + s.Weights + s.Load)
}

// Total returns the time from the pod's creation until it was ready.
func (s *Start) Total() time.Duration { return seconds(s.Node) + s.OnNode() }

func (s *Start) String() string {
	return fmt.Sprintf("its engine started in %s (node %s, image %s, weights %s, load %s)",
		s.Total(), seconds(s.Node), seconds(s.Image), seconds(s.Weights), seconds(s.Load))
}

func seconds(n int) time.Duration { return time.Duration(n) * time.Second }

package main

import (
	"os"
	"runtime"
	"runtime/debug"
	runtimemetrics "runtime/metrics"
)

const (
	// maxHeadroom is the garbage that may gather between collections. It takes
	// hundreds of requests, so that fewer than one in a hundred is delayed by one.
	maxHeadroom = 80 << 20
	// leastHeap is what Go counts a smaller heap as.
	leastHeap = 4 << 20
)

// tuneRuntime suits Go's defaults to a gateway, except those that the environment sets.
func tuneRuntime() {
	// One thread serves about a thousand requests a second, far more than an engine
	// does. Handing each upstream call between threads would add a third to its cost.
	if os.Getenv("GOMAXPROCS") == "" {
		runtime.GOMAXPROCS(1)
	}
	if os.Getenv("GOGC") == "" {
		keepHeadroom(min(maxHeadroom, debug.SetMemoryLimit(-1)/3))
	}
}

// keepHeadroom lets the heap grow by at least headroom bytes between collections.
// Go takes only a percentage of what is live, so that is set again after each.
func keepHeadroom(headroom int64) {
	live := []runtimemetrics.Sample{{Name: "/gc/heap/live:bytes"}}
	runtimemetrics.Read(live)
	debug.SetGCPercent(int(max(100, 100*headroom/max(leastHeap, int64(live[0].Value.Uint64())))))
	runtime.AddCleanup(new(*byte), keepHeadroom, headroom)
}

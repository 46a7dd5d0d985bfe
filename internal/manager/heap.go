package manager

import (
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

const (
	// leastGCPercent trades some CPU for a smaller heap, where that is large.
	leastGCPercent = 40
	// uncollectedHeap may fill between two collections. A small heap would else be collected every few dozen admissions.
	uncollectedHeap = 18 << 20
)

// PaceCollections sets the GC percent anew after each collection, for the life of the process.
func PaceCollections() {
	heap := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/globals:bytes"}}
	metrics.Read(heap)
	debug.SetGCPercent(gcPercent(int(heap[0].Value.Uint64()), int(heap[1].Value.Uint64()+heap[2].Value.Uint64()))) //nolint:gosec // These are sizes in memory.
	runtime.AddCleanup(new(*byte), func(struct{}) { PaceCollections() }, struct{}{})
}

// gcPercent is of the live heap and the roots together, as the runtime counts it.
func gcPercent(live, roots int) int {
	const most = 100 * uncollectedHeap / (4 << 20) // The runtime waits for at least 4 MiB for each hundred percent.
	return min(max(100*(uncollectedHeap-live)/max(live+roots, 1), leastGCPercent), most)
}

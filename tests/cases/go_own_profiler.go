// Go's own profiler and tracer run beside hwprof, and that profile names a leaf that was copied.
// funcs: main.*,compress/*,sync.*
// launch: record
// arch: x86_64
// expect: calls("main.hotLeaf") == field("main.hotLeaf", "measured") == 200
// expect: calls("main.shortCall") == 400000
package main

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"runtime/pprof"
	"runtime/trace"
	"sync"
)

//go:noinline
func hotLeaf(n uint64) (state uint64) {
	for ; n > 0; n-- {
		state = state*6364136223846793005 + n
	}
	return state
}

//go:noinline
func shortCall(n uint64) uint64 { return n + 1 }

func main() {
	var profile, events bytes.Buffer
	fmt.Println(pprof.StartCPUProfile(&profile), trace.Start(&events))
	var workers sync.WaitGroup
	var sums [4]uint64
	for i := range sums {
		workers.Add(1)
		go func(sum *uint64) {
			defer workers.Done()
			for round := 0; round < 50; round++ {
				*sum += hotLeaf(1e6)
				for call := 0; call < 2000; call++ {
					*sum = shortCall(*sum)
				}
			}
		}(&sums[i])
	}
	workers.Wait()
	trace.Stop()
	pprof.StopCPUProfile()
	unzipped, _ := gzip.NewReader(&profile)
	plain, _ := io.ReadAll(unzipped)
	fmt.Println(sums, bytes.Contains(plain, []byte("main.hotLeaf")), events.Len() > 0)
}

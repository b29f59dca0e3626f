// With one processor, the collector goes on only if each of these goroutines can be preempted by a
// signal: in a leaf that is copied, in one that is shorter than a jump, and between short calls,
// where the signal mostly finds the probe.
// funcs: main.*
// launch: record
// arch: x86_64
// expect: calls("main.spin") == field("main.spin", "measured") == 1 and calls("main.forever") == 1
// expect: calls("main.tiny") == field("main.tiny", "measured") == reported("tiny")
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync/atomic"
)

var mustStop uint32

//go:noinline
func spin() (rounds, twice uint64) {
	for atomic.LoadUint32(&mustStop) == 0 {
		rounds++
		twice += 2
	}
	return rounds, twice
}

//go:noinline
func forever() {
	for {
	}
}

//go:noinline
func tiny(n uint64) uint64 { return n + 1 }

func main() {
	runtime.GOMAXPROCS(1)
	areRight := make(chan bool)
	go forever()
	go func() {
		rounds, twice := spin()
		areRight <- twice == 2*rounds
	}()
	go func() {
		var calls, sum uint64
		for ; atomic.LoadUint32(&mustStop) == 0; calls++ {
			sum = tiny(sum)
		}
		fmt.Fprintf(os.Stderr, "tiny=%d\n", calls)
		areRight <- sum == calls
	}()
	for i := 0; i < 3; i++ {
		runtime.GC()
	}
	atomic.StoreUint32(&mustStop, 1)
	fmt.Println(<-areRight, <-areRight)
}

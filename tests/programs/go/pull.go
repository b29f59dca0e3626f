//go:build go1.23

// iter.Pull switches between two goroutines without Go's scheduler.
package main

import (
	"iter"
	"time"
)

func slowly(yield func(int) bool) {
	for i := 0; i < 5 && yield(i); i++ {
		for start := time.Now(); time.Since(start) < 10*time.Millisecond; {
		}
	}
}

//go:noinline
func consume() {
	next, stop := iter.Pull(slowly)
	defer stop()
	for more := true; more; {
		_, more = next()
	}
}

func main() { consume() }

// Spends time on a goroutine's stack, on the runtime's own stack, and in C.
package main

/*
static volatile unsigned long sink;

__attribute__((noinline)) void in_c(void)
{
	for (int i = 0; i < 2000000; i++)
		sink++;
}
*/
import "C"

import "time"

var sink int
var kept []byte

func inlined(i int) {
	sink = sink/3 + i*i%7
}

//go:noinline
func inGo() {
	for i := 0; i < 200000; i++ {
		inlined(i)
	}
}

//go:noinline
func allocate() {
	for i := 0; i < 20; i++ {
		kept = make([]byte, 40000)
	}
}

//go:noinline
func callC() {
	C.in_c()
}

//go:noinline
func repeat(work func()) {
	for end := time.Now().Add(250 * time.Millisecond); time.Now().Before(end); {
		work()
	}
}

func main() {
	repeat(inGo)
	repeat(allocate)
	repeat(callC)
}

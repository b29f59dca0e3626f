// A heap of a known size, in a program that does not import pprof unless own_profile.go is built
// with it. With an argument it takes one command a line, and answers each.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
)

var (
	kept    [][]byte
	garbage []byte
)

func inlinedMaker() []byte {
	return make([]byte, 4096)
}

//go:noinline
func keepsBlocks() {
	for i := 0; i < 32768; i++ {
		kept = append(kept, inlinedMaker())
	}
}

//go:noinline
func dropsBlocks() {
	for i := 0; i < 16384; i++ {
		garbage = make([]byte, 8192)
	}
}

func work() {
	keepsBlocks()
	dropsBlocks()
	runtime.GC()
}

func main() {
	if len(os.Args) == 1 {
		work()
		return
	}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("ready") {
		if lines.Text() == "work" {
			work()
		}
	}
}

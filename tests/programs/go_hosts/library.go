// A Go library, for a C program to link or a Go program to load as a plugin.
package main

import "C"
import "runtime"

//go:noinline
func descend(n int) int {
	if n == 0 {
		runtime.GC()
		return 0
	}
	return descend(n-1) + 1
}

//export InLibrary
func InLibrary(n int) int { return descend(n) }

func main() {}

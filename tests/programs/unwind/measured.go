// Calls functions so short that much of their time is in the probe. The leaf is moved whole.
package main

import "time"

var sink int

//go:noinline
func leaf() {
	for i := 0; i < 50; i++ {
		sink += i
	}
}

//go:noinline
func short() {
	leaf()
	sink++
}

//go:noinline
func request() {
	for i := 0; i < 1000; i++ {
		short()
	}
}

func main() {
	for end := time.Now().Add(500 * time.Millisecond); time.Now().Before(end); {
		request()
	}
}

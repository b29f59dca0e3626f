// Reads the clock and takes signals, both on other stacks, in goroutines whose frames soon change.
package main

import (
	"syscall"
	"time"
)

//go:noinline
func descend(depth int) {
	if depth > 0 {
		descend(depth - 1)
		return
	}
	for i := 0; i < 100; i++ {
		time.Now()
	}
	for i := 0; i < 10; i++ {
		syscall.Tgkill(syscall.Getpid(), syscall.Gettid(), syscall.SIGURG)
	}
}

func main() {
	done := make(chan bool)
	for i := 0; i < 12000; i++ {
		go func() {
			descend(i % 17)
			done <- true
		}()
		<-done
	}
}

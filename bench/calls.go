// calls LOOP COUNT: prints the CPU time of one turn of a loop, for bench/go_calls.py.
package main

import (
	"fmt"
	"os"
	"runtime"
	"strconv"
	"syscall"
	"unsafe"
)

var kept *int64

//go:noinline
func tiny(i int) int { return i + 1 }

func plain(count int) {
	for i := 0; i < count; i++ {
		tiny(i)
	}
}

func allocations(count int) {
	for i := 0; i < count; i++ {
		kept = new(int64)
	}
}

func systemCalls(count int) {
	for i := 0; i < count; i++ {
		syscall.Syscall(syscall.SYS_GETPPID, 0, 0, 0)
	}
}

//go:noinline
func partner(in, out chan int) {
	for range in {
		out <- 0
	}
}

// Each turn is one switch from a goroutine to the other.
//
//go:noinline
func switches(count int) {
	there, back := make(chan int), make(chan int)
	go partner(there, back)
	for i := 0; i < count/2; i++ {
		there <- 0
		<-back
	}
	close(there)
}

func cpuNs() int64 {
	const clockProcessCPUTime = 2
	var now syscall.Timespec
	syscall.RawSyscall(syscall.SYS_CLOCK_GETTIME, clockProcessCPUTime, uintptr(unsafe.Pointer(&now)), 0)
	return now.Nano()
}

func main() {
	loops := map[string]func(int){
		"plain": plain, "allocations": allocations, "system-calls": systemCalls, "switches": switches,
	}
	count, err := strconv.Atoi(os.Args[2])
	if err != nil {
		panic(err)
	}
	runtime.GOMAXPROCS(1)
	tiny(0)
	start := cpuNs()
	loops[os.Args[1]](count)
	fmt.Println("ns", float64(cpuNs()-start)/float64(count))
}

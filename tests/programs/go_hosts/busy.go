// Keeps goroutines in every state that a change of its code could spoil, and checks all that they
// compute. It answers each line with the rounds of its slowest worker, its errors and its EINTRs.
// The line "steps" first makes 1,000 calls of step, "hold" opens 50 calls of held, and "free" ends
// those.
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"sync"
	"sync/atomic"
	"syscall"
	"time"
)

var errors, interruptions int64

func check(isRight bool) {
	if !isRight {
		atomic.AddInt64(&errors, 1)
	}
}

// A leaf, in which only a signal can preempt a goroutine.
//
//go:noinline
func spin(n uint64) (sum uint64) {
	for ; n > 0; n-- {
		sum += n
	}
	return sum
}

// A leaf whose loop lies in its first bytes.
//
//go:noinline
func countDown(n int) int {
	for n > 0 {
		n--
	}
	return n
}

//go:noinline
func tiny(a, b int) int { return a ^ b }

//go:noinline
func mix(a, b int) int { return tiny(a, b) + tiny(b, 1) }

//go:noinline
func descend(n int) int {
	var pad [16]int
	pad[n%16] = n
	if n == 0 {
		runtime.Gosched()
		return 0
	}
	return descend(n-1) + pad[n%16]
}

//go:noinline
func load(p *int) int { return *p }

//go:noinline
func survives(p *int) (hasPanicked bool) {
	defer func() { hasPanicked = recover() != nil }()
	load(p)
	return false
}

//go:noinline
func step(n int) int { return n + 1 }

//go:noinline
func held(arrived *sync.WaitGroup, free chan struct{}) {
	arrived.Done()
	<-free
}

//go:noinline
func waitInKernel() {
	poller, _ := syscall.EpollCreate1(syscall.EPOLL_CLOEXEC)
	for {
		if _, err := syscall.EpollWait(poller, make([]syscall.EpollEvent, 1), -1); err != nil {
			atomic.AddInt64(&interruptions, 1)
		}
	}
}

var workers = []func(){
	func() { check(spin(3e6) == 3e6*(3e6+1)/2) },
	func() { check(countDown(3e6) == 0) },
	func() {
		for i := 0; i < 2e4; i++ {
			check(mix(i, 6) == i^6+7)
		}
	},
	func() {
		result := make(chan int)
		go func() { result <- descend(500) }()
		check(<-result == 500*501/2)
	},
	func() { check(survives(nil) && !survives(new(int))) },
	runtime.GC,
	func() { // a thread that ends
		ended := make(chan bool)
		go func() { runtime.LockOSThread(); ended <- mix(1, 1) == 0 }()
		check(<-ended)
		time.Sleep(5 * time.Millisecond)
	},
}

func main() {
	go waitInKernel()
	time.Sleep(100 * time.Millisecond) // so that no preemption is still on its way to that thread
	rounds := make([]int64, len(workers))
	for i, work := range workers {
		go func(count *int64, work func()) {
			for len(os.Args) == 1 {
				work()
				atomic.AddInt64(count, 1)
			}
		}(&rounds[i], work)
	}
	var arrived, ended sync.WaitGroup
	var free chan struct{}
	fmt.Println("ready")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		switch lines.Text() {
		case "steps":
			for i := 0; i < 1000; i++ {
				check(step(i) == i+1)
			}
		case "hold":
			if free == nil {
				free = make(chan struct{})
			}
			arrived.Add(50)
			ended.Add(50)
			for i := 0; i < 50; i++ {
				go func(free chan struct{}) { held(&arrived, free); ended.Done() }(free)
			}
			arrived.Wait()
		case "free":
			close(free)
			ended.Wait()
			free = nil
		}
		slowest := atomic.LoadInt64(&rounds[0])
		for i := range rounds {
			if count := atomic.LoadInt64(&rounds[i]); count < slowest {
				slowest = count
			}
		}
		fmt.Println(slowest, atomic.LoadInt64(&errors), atomic.LoadInt64(&interruptions))
	}
}

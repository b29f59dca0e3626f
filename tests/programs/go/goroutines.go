// goroutines SCENE [COUNT]: goroutines that wait, move, allocate and pile up, for test_go_probe.py.
// A scene prints what it has measured of itself, as "NAME NUMBER".
package main

import (
	"bufio"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"
)

func spin(length time.Duration) {
	for start := time.Now(); time.Since(start) < length; {
	}
}

func timed(name string, work func()) {
	start := time.Now()
	work()
	fmt.Println(name, time.Since(start).Nanoseconds())
}

//go:noinline
func sleeper() { time.Sleep(40 * time.Millisecond) }

//go:noinline
func inKernel() {
	left := syscall.NsecToTimespec(40e6)
	for syscall.Nanosleep(&left, &left) == syscall.EINTR {
	}
}

var yields uint32

//go:noinline
func yielder(finished *uint32) {
	for atomic.LoadUint32(finished) == 0 {
		atomic.AddUint32(&yields, 1)
		runtime.Gosched()
	}
}

// Runs for 40 ms in which the yielder does not.
func hog(finished *uint32) {
	for left := 40; left > 0; {
		before := atomic.LoadUint32(&yields)
		spin(time.Millisecond)
		if atomic.LoadUint32(&yields) == before {
			left--
		}
	}
	atomic.StoreUint32(finished, 1)
}

type node struct {
	next *node
	pad  [1016]byte
}

var kept [20000]*node

//go:noinline
func churn() {
	for i := 0; i < 100000; i++ {
		kept[i%len(kept)] = new(node)
	}
}

func states() {
	runtime.GOMAXPROCS(1)
	timed("main.sleeper", sleeper)
	timed("main.inKernel", inKernel)
	finished := new(uint32)
	go hog(finished)
	timed("main.yielder", func() { yielder(finished) })
	timed("main.churn", churn)
}

//go:noinline
func nap() { time.Sleep(200 * time.Microsecond) }

//go:noinline
func wander() {
	for i := 0; i < 20; i++ {
		nap()
	}
}

// Each system call blocks a thread, so that Go starts more, and the wanderers move among them.
func moves() {
	runtime.GOMAXPROCS(4)
	var done sync.WaitGroup
	for i := 0; i < 16; i++ {
		done.Add(2)
		go func() { wander(); done.Done() }()
		go func() { syscall.Nanosleep(&syscall.Timespec{Nsec: 3e6}, nil); done.Done() }()
	}
	done.Wait()
}

var (
	keptWord  *int64
	keptBytes []byte
	keptPair  *[2]*int
	keptNode  *node
	keptMap   map[int]int
	zero      int
)

//go:noinline
func allocate() {
	keptWord = new(int64)
	keptBytes = make([]byte, zero) // reaches the allocator, and does not count
	keptBytes = make([]byte, 64)
	keptBytes = make([]byte, 40000+zero)
	keptPair = new([2]*int)
	keptNode = new(node)
	keptMap = make(map[int]int, 100+zero)
}

//go:noinline
func step() { spin(20 * time.Microsecond) }

//go:noinline
func lookUp(slow bool) {
	if slow {
		time.Sleep(100 * time.Millisecond)
	}
}

//go:noinline
func handle(slow bool) {
	step()
	time.Sleep(time.Millisecond)
	lookUp(slow)
}

func requests() {
	var done sync.WaitGroup
	for worker := 0; worker < 8; worker++ {
		done.Add(1)
		go func() {
			for i := 0; i < 100; i++ {
				handle(i == 50)
			}
			done.Done()
		}()
	}
	done.Wait()
}

func oneGoroutine() {
	traceback := make(chan []byte)
	go func() {
		for i := 0; i < 100; i++ {
			handle(i == 50)
		}
		traceback <- debug.Stack()
	}()
	fmt.Println("goroutine", strings.Fields(string(<-traceback))[1])
}

//go:noinline
func park(arrived *sync.WaitGroup, leave chan struct{}) {
	arrived.Done()
	<-leave
}

//go:noinline
func tick() {}

// Parks goroutines, and then obeys one line at a time.
func parked(count int) {
	var arrived, done sync.WaitGroup
	leave := make(chan struct{})
	arrived.Add(count)
	done.Add(count)
	for i := 0; i < count; i++ {
		go func() { park(&arrived, leave); done.Done() }()
	}
	arrived.Wait()
	fmt.Println("parked")
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); fmt.Println("done") {
		switch lines.Text() {
		case "tick":
			tick()
		case "leave":
			close(leave)
			done.Wait()
		}
	}
}

//go:noinline
func recurse(depth int) {
	if depth > 0 {
		recurse(depth - 1)
	}
	step()
}

//go:noinline
func addOne(n int) int { return n + 1 }

//go:noinline
func addThree(n int) int { return addOne(addOne(addOne(n))) }

func main() {
	count := 0
	if len(os.Args) > 2 {
		count, _ = strconv.Atoi(os.Args[2])
	}
	switch os.Args[1] {
	case "states":
		states()
	case "moves":
		moves()
	case "allocations":
		fmt.Println("allocations", testing.AllocsPerRun(199, allocate))
	case "requests":
		requests()
	case "one-goroutine":
		oneGoroutine()
	case "parked":
		parked(count)
	case "recursion":
		timed("main.recurse", func() {
			for i := 0; i < count; i++ {
				recurse(3)
			}
		})
	case "sums":
		for i := 0; i < count; i++ {
			zero += addThree(i)
		}
	}
}

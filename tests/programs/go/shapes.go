// Functions of each shape that the compiler makes, called while the collector preempts them. Prints
// how often each ran, as "name count", and a checksum.
package main

import (
	"fmt"
	"runtime"
	"sync"
	"sync/atomic"
)

const workers, rounds = 3, 40000

type pair struct{ left, right int }
type summer interface{ sum() int }
type holder struct{ *pair }

//go:noinline
func empty() {}

//go:noinline
func load(p *pair) int { return p.left }

//go:noinline
func countDown(n int) int {
	for n > 3 {
		n -= 3
	}
	return n
}

//go:noinline
func total(values []int, n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += values[i]
	}
	return sum
}

//go:noinline
func table(n int) int {
	switch n {
	case 0:
		return 7
	case 1:
		return n << 4
	case 2:
		return 0
	case 3:
		return n * 11
	case 4:
		return -1
	case 5:
		return n ^ 99
	case 6:
		return 13
	case 7:
		return n + 40
	case 8:
		return n * n
	}
	return 5
}

//go:noinline
func forward() { empty() }

//go:noinline
func (p *pair) sum() int { return p.left + p.right }

//go:noinline
func hugeFrame(n int) int {
	var pad [2000]int
	pad[n%len(pad)] = n
	return total(pad[:], 3)
}

//go:noinline
func recovers(p *pair) (result int) {
	defer func() {
		if recover() != nil {
			result = -1
		}
	}()
	return load(p)
}

//go:noinline
func defersInLoop(n int) (result int) {
	for i := 0; i < n; i++ {
		defer func() { result++ }()
	}
	return 0
}

// The compiler passes these in all of the argument registers, integer and floating-point.
//
//go:noinline
func manyArguments(a, b, c, d, e, f, g, h, i, j int, x, y float64) (int, int, int, int, int, int, int, int, int, float64) {
	return j - i, h, g, f, e, d, c, b, a, x / y
}

func sometimesInlined(n int) int { return n*3 + 1 }
func alwaysInlined(n int) int    { return n*5 + 2 }

var indirect = sometimesInlined

func work(which summer) (sum int) {
	values := []int{1, 2, 3, 4, 5, 6, 7, 8}
	for i := 0; i < rounds; i++ {
		p := &pair{i, 1}
		if i%1000 == 0 {
			p = nil
		}
		forward()
		a, b, c, d, e, f, g, h, k, x := manyArguments(i, 2, 3, 4, 5, 6, 7, 8, 9, i, float64(i), 4)
		sum += a + 2*b + 3*c + 4*d + 5*e + 6*f + 7*g + 8*h + 9*k + int(x)
		sum += countDown(i%500) + total(values, i%9) + table(i%11) + which.sum() + recovers(p)
		sum += defersInLoop(1) + indirect(i) + sometimesInlined(i) + alwaysInlined(i)
	}
	return sum + hugeFrame(1)
}

func main() {
	var group sync.WaitGroup
	var checksum, done int64
	for i := 0; i < workers; i++ {
		group.Add(1)
		go func() {
			defer group.Done()
			atomic.AddInt64(&checksum, int64(work(holder{&pair{2, 3}})))
			atomic.AddInt64(&done, 1)
		}()
	}
	for atomic.LoadInt64(&done) < workers {
		runtime.GC()
	}
	group.Wait()
	for _, name := range []string{"empty", "load", "countDown", "table", "forward", "(*pair).sum",
		"recovers", "defersInLoop", "manyArguments"} {
		fmt.Println("main."+name, workers*rounds)
	}
	fmt.Println("main.total", workers*(rounds+1))
	fmt.Println("main.hugeFrame", workers)
	fmt.Println("checksum", checksum)
}

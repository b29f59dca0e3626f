// As kinds.c. With an argument, it serves requests on many goroutines instead.
package main

import (
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
)

type order struct {
	id   int32
	item string
}

//go:noinline
func lookup(key string, limit int32, weight float64) (int, string) {
	return len(key) + int(limit) + int(weight), key[:4]
}

//go:noinline
func place(o *order, missing *order, sizes [3]int) bool {
	return missing == nil && sizes[2] > int(o.id)
}

// Older versions of Go leave a parameter without a name out of DWARF.
//
//go:noinline
func skip(_ int, path string, _ [2]int, sizes [2]int, counts *[3]int) int {
	return len(path) + sizes[0] + counts[0]
}

//go:noinline
func double(number *int) {
	*number *= 2
}

// Newer versions list these results twice.
//
//go:noinline
func divide(total int) (share int, rest int) {
	share, rest = total/10, total%10
	double(&share)
	double(&rest)
	return
}

//go:noinline
func fails(reason string) int {
	panic(reason)
}

// It makes the stack move.
//
//go:noinline
func descend(depth int) int {
	var room [64]int
	room[depth%64] = depth
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + room[(depth+1)%64]
}

//go:noinline
func pause(length time.Duration) {
	time.Sleep(length)
	runtime.Gosched()
}

//go:noinline
func handle(path string, length time.Duration) {
	pause(length)
	descend(100)
	pause(0)
}

func serve() {
	var group sync.WaitGroup
	for i := 0; i < 300; i++ {
		group.Add(1)
		go func(i int) {
			defer group.Done()
			handle(fmt.Sprint("/page/", i%3), time.Millisecond)
		}(i)
	}
	group.Wait()
	handle("/planted", 20*time.Millisecond)
}

func main() {
	if len(os.Args) > 1 {
		serve()
		return
	}
	fmt.Println(lookup("user:1 and more"[:6], -3, 1.5))
	fmt.Println(place(&order{42, "teapot"}, nil, [3]int{1, 2, 50}))
	fmt.Println(skip(9, "/index", [2]int{1, 2}, [2]int{3, 4}, &[3]int{5, 6, 7}))
	fmt.Println(divide(47))
	defer func() { fmt.Println(recover()) }()
	fails("no stock")
}

// A fault in a moved instruction is recovered, and its traceback has the function and the line.
// After a recovery, calls that lie deeper than those which the panic left are not their callees.
// funcs: main.*,!main.spacer
// launch: record
// arch: x86_64
// expect: [field("main." + f, "unwound") for f in ("inLeaf", "inEpilogue", "divide")] == [100] * 3
// expect: calls("main.try") == 300 and field("main.try", "unwound") == 0
// expect: calls("main.afterwards") == field("main.afterwards", "measured") == 300
// expect: field("main.afterwards", "unwound") == 0
package main

import (
	"fmt"
	"runtime"
	"strings"
)

//go:noinline
func inLeaf(p *int) int { return *p }

//go:noinline
func divide(a, b int) int { return a / b }

//go:noinline
func nothing() *int { return nil }

//go:noinline
func inEpilogue() int { return *nothing() }

//go:noinline
func afterwards(n int) int { return n }

//go:noinline
func spacer(i int) int {
	var frame [4096]byte
	frame[i] = 1
	return afterwards(int(frame[i+1]))
}

//go:noinline
func try(work func()) (traceback string) {
	defer func() {
		traceback = fmt.Sprint(recover())
		addresses := make([]uintptr, 32)
		frames := runtime.CallersFrames(addresses[:runtime.Callers(0, addresses)])
		for frame, more := frames.Next(); more; frame, more = frames.Next() {
			if strings.HasPrefix(frame.Function, "main.") {
				traceback += fmt.Sprint(" ", frame.Function, ":", frame.Line)
			}
		}
	}()
	work()
	return "no panic"
}

func main() {
	for _, work := range []func(){
		func() { inLeaf(nil) }, func() { inEpilogue() }, func() { divide(1, 0) },
	} {
		seen := map[string]int{}
		for i := 0; i < 100; i++ {
			traceback := try(work)
			spacer(i)
			seen[traceback]++
		}
		fmt.Println(seen)
	}
}

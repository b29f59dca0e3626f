// Prints what the runtime says of this program's own code, in the form of tests/unit/go/dump.c.
package main

import (
	"bufio"
	"fmt"
	"os"
	"reflect"
	"runtime"
)

var stack [3]uintptr

//go:noinline
func capture() { runtime.Callers(2, stack[:]) }

func inner()  { capture() }
func middle() { inner() }

//go:noinline
func outer() { middle() }

// Addresses are relative to main.main, since the program may be position-independent.
func main() {
	out := bufio.NewWriter(os.Stdout)
	defer out.Flush()
	base := reflect.ValueOf(main).Pointer()
	fmt.Fprintln(out, runtime.Version())
	outer()
	for frames, more := runtime.CallersFrames(stack[:]), true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(out, "%d\t%s\t%s\t%d\n", int(stack[0]-1-base), frame.Function, frame.File, frame.Line)
	}
	for pc := base; runtime.FuncForPC(pc) != nil; pc -= 101 {
		function := runtime.FuncForPC(pc)
		if file, line := function.FileLine(pc); line > 0 {
			fmt.Fprintf(out, "%d\t%s\t%s\t%d\n", int(pc-base), function.Name(), file, line)
		}
	}
}

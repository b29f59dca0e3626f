// Calls C, which calls back. As a library, its main does not run.
package main

/*
extern int fromC(int);
__attribute__((noipa)) static int c_inner(int n) { return n + 1; }
__attribute__((noipa)) static int c_outer(int n) { return c_inner(n) + fromC(n); }
*/
import "C"
import "fmt"

//export fromC
func fromC(n C.int) C.int { return C.int(double(int(n))) }

//go:noinline
func double(n int) int { return 2 * n }

//export Run
func Run() {
	sum := 0
	for i := 0; i < 100; i++ {
		sum += int(C.c_outer(C.int(i)))
	}
	fmt.Println(sum)
}

func main() { Run() }

// Calls C, which calls back into Go: on goroutines, and on a thread that C has started.
package main

/*
#include <pthread.h>
#include <stdlib.h>

extern int inGo(int);

__attribute__((noipa, weak)) int in_c(int n) { return inGo(n) + 1; }

// With no result, so that cgo's stub jumps to it, and it returns straight to Go's runtime.
__attribute__((noipa, weak)) void without_result(int n) { volatile int unused = inGo(n); }

__attribute__((weak)) void *on_own_thread(void *sum)
{
    for (int i = 0; i < 500; i++)
        *(long *)sum += in_c(i);
    return NULL;
}

__attribute__((weak)) long from_own_thread(void)
{
    pthread_t thread;
    long sum = 0;
    pthread_create(&thread, NULL, on_own_thread, &sum);
    pthread_join(thread, NULL);
    return sum;
}
*/
import "C"

import "fmt"

//go:noinline
func descend(n int) int {
	if n == 0 {
		return 0
	}
	return descend(n-1) + 1
}

//export inGo
//go:noinline
func inGo(n C.int) C.int { return C.int(descend(int(n) % 10 * 100)) }

//go:noinline
func callC(n int) int {
	C.without_result(C.int(n))
	return int(C.in_c(C.int(n)))
}

func main() {
	sums := make(chan int)
	for i := 0; i < 4; i++ {
		go func() {
			sum := 0
			for i := 0; i < 250; i++ {
				sum += callC(i)
			}
			sums <- sum
		}()
	}
	fmt.Println(<-sums+<-sums+<-sums+<-sums, C.from_own_thread(), C.from_own_thread())
}

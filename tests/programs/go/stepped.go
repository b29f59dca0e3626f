// Calls whose instructions can be counted. The simulated PMU steps through the program, so it
// imports nothing.
package main

/*
#define _GNU_SOURCE
#include <dirent.h>
#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

static volatile sig_atomic_t is_stopped;

// Only in its sleep, where it holds no lock.
static void stay(int signal, siginfo_t *info, void *context) {
	is_stopped = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RAX] == -EINTR;
	while (is_stopped)
		pause();
}

// Go's second thread preempts a goroutine after 10 ms, in which a stepped one gets nowhere.
static void stop_sysmon(void) {
	DIR *tasks = opendir("/proc/self/task");
	int tid = 0;
	while (!tid || tid == getpid())
		tid = atoi(readdir(tasks)->d_name);
	struct sigaction action = {.sa_sigaction = stay, .sa_flags = SA_SIGINFO | SA_ONSTACK};
	sigaction(SIGUSR1, &action, NULL);
	for (; !is_stopped; usleep(10000))
		tgkill(getpid(), tid, SIGUSR1);
}
*/
import "C"

var sum, turns = 0, 100

//go:noinline
func addOne(n int) int { return n + 1 }

//go:noinline
func addThree(n int) int { return addOne(addOne(addOne(n))) }

//go:noinline
func turn(n int) (sum int) {
	for i := 0; i < n; i++ {
		sum += i
	}
	return sum
}

// Waits while another goroutine of its thread does twenty times its own work.
//
//go:noinline
func handOver(partner chan int) int {
	before := turn(turns)
	partner <- 40 * turns
	return before + <-partner + turn(turns)
}

func main() {
	C.stop_sysmon()
	partner := make(chan int)
	go func() {
		for n := range partner {
			partner <- turn(n)
		}
	}()
	for i := 0; i < 2; i++ {
		sum += addThree(i) + handOver(partner)
	}
}

// Calls step ten times, and then does what its first argument says with the other arguments.
package main

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
)

//go:noinline
func step(n int) int { return 3*n + 1 }

//go:noinline
func steps() {
	sum := 0
	for i := 0; i < 10; i++ {
		sum += step(i)
	}
	fmt.Println("sum", sum)
}

//go:noinline
func spawn(words []string, attributes *syscall.SysProcAttr) {
	child := exec.Command(words[0], words[1:]...)
	child.Stderr, child.SysProcAttr = os.Stderr, attributes
	output, err := child.Output()
	fmt.Println(string(output), err)
}

//go:noinline
func leave(status int) { os.Exit(status) }

func main() {
	steps()
	switch words := os.Args[2:]; os.Args[1] {
	case "exit":
		leave(3)
	case "panic":
		panic("on purpose")
	case "spawn":
		var children sync.WaitGroup
		for i := 0; i < 4; i++ {
			children.Add(1)
			go func() {
				defer children.Done()
				spawn(words, nil)
			}()
		}
		children.Wait()
		steps()
	case "fork": // Before Go 1.20 this child has memory of its own, and it waits for its parent.
		spawn(words, &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWUSER})
		steps()
	case "exec":
		fmt.Println(syscall.Exec("/no/such/program", words, os.Environ()))
		steps()
		fmt.Println(syscall.Exec(words[0], words, os.Environ()))
	}
}

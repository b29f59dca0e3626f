// Calls library.go, whose path is its argument, as a plugin.
package main

import (
	"fmt"
	"os"
	"plugin"
)

//go:noinline
func inHost(inLibrary func(int) int, n int) int { return inLibrary(n) + 1 }

func main() {
	library, err := plugin.Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	symbol, _ := library.Lookup("InLibrary")
	sum := 0
	for i := 0; i < 20; i++ {
		sum += inHost(symbol.(func(int) int), 100*i)
	}
	fmt.Println(sum)
}

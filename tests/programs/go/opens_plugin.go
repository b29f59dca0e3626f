// Calls Run in the plugin that its argument names.
package main

import (
	"os"
	"plugin"
)

//go:noinline
func call(run func()) { run() }

func main() {
	opened, err := plugin.Open(os.Args[1])
	if err != nil {
		panic(err)
	}
	run, err := opened.Lookup("Run")
	if err != nil {
		panic(err)
	}
	call(run.(func()))
}

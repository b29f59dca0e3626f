// Functions whose inlined calls leave no instruction, and so are in none of Go's tables.
package main

import (
	"fmt"
	"os"
)

type pair struct{ a, b int }

func (p *pair) onlyInlined() int { return p.a }

func alsoCalled(x int) int { return x }

//go:noinline
func kept(x int) int { return x }

// A directive need not be the last comment.
//
//go:noinline
func keptUnused(x int) int {
	return x
}

var functions = []interface{}{alsoCalled, (*pair).onlyInlined, keptUnused}

//go:noinline
func use(p *pair) int { return alsoCalled(p.b) + p.onlyInlined() }

func main() {
	fmt.Println(use(&pair{1, len(os.Args)}), functions[0].(func(int) int)(1), kept(1))
}

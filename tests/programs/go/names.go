//go:build go1.18

// Generic functions, methods and closures, for their names.
package main

import "fmt"

type Box[K comparable, V any] struct{ items map[K]V }

//go:noinline
func (box *Box[K, V]) Get(key K) V { return box.items[key] }

//go:noinline
func Sum[T int | float64](values ...T) (sum T) {
	for _, value := range values {
		sum += value
	}
	return sum
}

type file struct{ size int }

// To a C compiler, ".clone" and ".1" would mark copies of a function.
//
//go:noinline
func (f file) clone() file { return f }

//go:noinline
func nest() func() func() int {
	return func() func() int {
		n := 0
		return func() int { n++; return n }
	}
}

func main() {
	fmt.Println((&Box[string, int]{}).Get("a"), Sum(1, 2), Sum(1.5), Sum(2.5), file{1}.clone(), nest()()())
}

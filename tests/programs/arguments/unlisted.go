// Parameters that older versions of Go leave out of DWARF, where no other's location shows it.
package main

import "fmt"

type shelf struct{ count int }

//go:noinline
func weigh(_ float64, count int) int {
	return count + 1
}

// Small enough to inline, so the copy that is called through a pointer has few locations.
func (*shelf) hold(count int) int {
	return 3
}

// A traceback lists only some of these.
//
//go:noinline
func wide(a, b, c, d string, _ float64, e, f, count int) int {
	return len(a+b+c+d) + e + f + count
}

//go:noinline
func whole(a string, none struct{}, e int8, sizes [20]int16) int {
	return len(a) + int(e) + int(sizes[1])
}

var hold = (*shelf).hold

func main() {
	fmt.Println(weigh(1.5, 7), hold(&shelf{}, 7), wide("a", "b", "c", "d", 1.5, 2, 3, 7))
	fmt.Println(whole("a", struct{}{}, 2, [20]int16{4, 5}))
}

// A selector is the name that pprof shows, with its stars and brackets. One name may be several
// functions.
// funcs: main.(*store).put,main.pair[...],main.main.func1,strconv.Quote
// launch: record
// arch: x86_64
// expect: calls("main.(*store).put") == 7 and calls("main.(*otherstore).put") == 0
// expect: sum(r["calls"] for r in report["functions"] if r["name"].startswith("main.pair[")) >= 5
// expect: calls("main.main.func1") == 4 and calls("strconv.Quote") == 1
package main

import (
	"fmt"
	"strconv"
)

type store struct{ n int }
type otherstore struct{ n int }

//go:noinline
func (s *store) put() { s.n++ }

//go:noinline
func (s *otherstore) put() { s.n-- }

//go:noinline
func pair[A, B any](a A, b B) string { return fmt.Sprint(a, b) }

//go:noinline
func repeat(times int, work func()) {
	for ; times > 0; times-- {
		work()
	}
}

var quote = strconv.Quote

func main() {
	s, other := &store{}, &otherstore{}
	repeat(4, func() { s.put() })
	repeat(3, func() { s.put(); other.put(); fmt.Println(pair(1, "a")) })
	repeat(2, func() { fmt.Println(pair(1.5, s.n)) })
	fmt.Println(quote("done"), other.n)
}

// deep CAUSE[,CAUSE]: the Go twin of deep.cc. Its virtual call goes through an interface.
package main

import (
	"fmt"
	"os"
	"strings"
	"sync"
	"syscall"
	"time"
)

const (
	usualRounds = 4000
	longRounds  = 1500000
	wait        = 3 * time.Millisecond
	pages       = 1024
	oneIn       = 40
)

var (
	causes     string
	number     int
	sink       uint64
	journal    *os.File
	tableLock  sync.Mutex
	freshPages []byte
	engine     flusher
)

func isDue(cause string, turn int) bool {
	return number%oneIn == turn && strings.Contains(causes, cause)
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func spin(rounds int) {
	value := sink
	for i := 0; i < rounds; i++ {
		value = value*3 + 1
	}
	sink = value
}

type flusher interface{ flush() }
type memoryEngine struct{}
type remoteEngine struct{}

//go:noinline
func (*memoryEngine) flush() { spin(100) }

//go:noinline
func (*remoteEngine) flush() { time.Sleep(wait) }

//go:noinline
func lockTable() {
	tableLock.Lock()
	sink++
	tableLock.Unlock()
}

//go:noinline
func writeJournal() {
	if isDue("fsync", 7) {
		check(journal.Sync())
	}
}

//go:noinline
func backOff() {
	if isDue("sleep", 11) {
		time.Sleep(wait)
	}
}

//go:noinline
func fillBuffer() {
	for i := 0; i < len(freshPages); i += os.Getpagesize() {
		freshPages[i] = 1
	}
}

//go:noinline
func scanRows() {
	if isDue("loop", 19) {
		spin(longRounds)
	}
	spin(usualRounds)
}

//go:noinline
func flushEngine() { engine.flush() }

//go:noinline
func touchPage() {
	lockTable()
	writeJournal()
	backOff()
	fillBuffer()
	scanRows()
	flushEngine()
}

//go:noinline
func updateIndex() { touchPage() }

//go:noinline
func checksum() { spin(usualRounds) }

//go:noinline
func applyChange() {
	updateIndex()
	checksum()
}

//go:noinline
func execute() {
	spin(usualRounds)
	applyChange()
}

//go:noinline
func dispatch() { execute() }

//go:noinline
func parse() { spin(usualRounds) }

//go:noinline
func request() {
	parse()
	dispatch()
}

func holdLock() {
	time.Sleep(wait)
	tableLock.Unlock()
}

// What the causes need is set up outside request().
func serveOne(block []byte) {
	var err error
	engine = &memoryEngine{}
	if isDue("virtual", 23) {
		engine = &remoteEngine{}
	}
	if isDue("lock", 3) {
		tableLock.Lock()
		go holdLock()
	}
	if isDue("fsync", 7) {
		_, err = journal.WriteAt(block, 0)
	}
	if isDue("faults", 15) {
		freshPages, err = syscall.Mmap(-1, 0, pages*os.Getpagesize(), syscall.PROT_READ|syscall.PROT_WRITE,
			syscall.MAP_PRIVATE|syscall.MAP_ANON)
		check(err)
		_ = syscall.Madvise(freshPages, syscall.MADV_NOHUGEPAGE) // not every kernel has huge pages
	}
	check(err)
	request()
	if freshPages != nil {
		check(syscall.Munmap(freshPages))
		freshPages = nil
	}
}

func main() {
	causes = os.Args[1]
	var err error
	journal, err = os.Create("journal")
	check(err)
	block := make([]byte, 1<<16)
	fmt.Println("ready")
	for ; number < 100000; number++ {
		serveOne(block)
		time.Sleep(time.Millisecond)
	}
}

// Waits in each way that a goroutine can, each in a function main.waitNAME.
package main

import (
	"net"
	"os"
	"sync"
	"time"
)

const hold = 50 * time.Millisecond

var (
	tableLock sync.Mutex
	treeLock  sync.RWMutex
)

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func later(action func()) {
	go func() {
		time.Sleep(hold)
		action()
	}()
}

//go:noinline
func waitMutex() {
	tableLock.Lock()
	defer tableLock.Unlock()
}

//go:noinline
func waitRWMutex() {
	treeLock.RLock()
	defer treeLock.RUnlock()
}

//go:noinline
func waitCond(cond *sync.Cond) {
	cond.Wait()
}

//go:noinline
func waitChannel(channel chan int) {
	<-channel
}

//go:noinline
func waitSelect(first, second chan int) {
	select {
	case <-first:
	case <-second:
	}
}

//go:noinline
func waitSleep() {
	time.Sleep(hold)
}

//go:noinline
func waitSync(file *os.File) {
	for i := 0; i < 20; i++ {
		_, err := file.WriteAt(make([]byte, 4096), 0)
		check(err)
		check(file.Sync())
	}
}

//go:noinline
func waitSocket(connection net.Conn) {
	_, err := connection.Read(make([]byte, 1))
	check(err)
}

//go:noinline
func waitPipe(pipe *os.File) {
	_, err := pipe.Read(make([]byte, 1))
	check(err)
}

func main() {
	tableLock.Lock()
	later(tableLock.Unlock)
	waitMutex()
	treeLock.Lock()
	later(treeLock.Unlock)
	waitRWMutex()
	cond := sync.NewCond(&sync.Mutex{})
	cond.L.Lock()
	later(func() { cond.L.Lock(); cond.Signal(); cond.L.Unlock() })
	waitCond(cond)
	channel := make(chan int)
	later(func() { channel <- 1 })
	waitChannel(channel)
	later(func() { channel <- 1 })
	waitSelect(channel, make(chan int))
	waitSleep()

	file, err := os.Create("table.data")
	check(err)
	waitSync(file)

	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(err)
	client, err := net.Dial("tcp", listener.Addr().String())
	check(err)
	server, err := listener.Accept()
	check(err)
	later(func() { _, _ = server.Write([]byte{0}) })
	waitSocket(client)

	reader, writer, err := os.Pipe()
	check(err)
	later(func() { _, _ = writer.Write([]byte{0}) })
	waitPipe(reader)
}

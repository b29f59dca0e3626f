// Built with keeper.go, it answers SIGUSR1 with the live bytes of Go's own heap profile.
package main

import (
	"fmt"
	"math"
	"os"
	"os/signal"
	"runtime"
	"syscall"
)

func init() {
	asked := make(chan os.Signal, 1)
	signal.Notify(asked, syscall.SIGUSR1)
	go func() {
		<-asked
		records := make([]runtime.MemProfileRecord, 1000)
		count, _ := runtime.MemProfile(records, false)
		total := 0.0
		for _, record := range records[:count] {
			size := float64(record.InUseBytes()) / float64(record.InUseObjects())
			total += float64(record.InUseBytes()) / -math.Expm1(-size/float64(runtime.MemProfileRate))
		}
		fmt.Printf("%.0f\n", total)
	}()
}

// Has keeper.go answer with the live bytes of Go's own heap profile.
package main

import (
	"fmt"
	"math"
	"runtime"
)

func init() {
	report = func() string {
		records := make([]runtime.MemProfileRecord, 1000)
		count, _ := runtime.MemProfile(records, false)
		total := 0.0
		for _, record := range records[:count] {
			size := float64(record.InUseBytes()) / float64(record.InUseObjects())
			total += float64(record.InUseBytes()) / -math.Expm1(-size/float64(runtime.MemProfileRate))
		}
		return fmt.Sprintf("%.0f", total)
	}
}

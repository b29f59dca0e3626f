// Makes 100 hashes. From Go 1.24 on, that code is in the FIPS module.
package main

import (
	"crypto/sha256"
	"fmt"
)

func main() {
	var sum [sha256.Size]byte
	for i := 0; i < 100; i++ {
		sum = sha256.Sum256(sum[:])
	}
	fmt.Printf("%x\n", sum)
}

// With keeper.go, a program that has a heap in C too.
package main

// #include <stdlib.h>
// void *kept_block;
// void keeps_c_block(void) { kept_block = malloc(5000); }
import "C"

func init() {
	C.keeps_c_block()
}

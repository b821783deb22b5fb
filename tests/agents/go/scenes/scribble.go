//go:build scribble

package main

import (
	"syscall"
	"time"
	"unsafe"
)

func init() {
	scenes["scribble"] = scribble
}

//go:linkname semtable runtime.semtable
var semtable [251 * 8]uintptr

var junk [1 << 12]uintptr

// Fills the runtime's table of semaphores with trees of rubbish, whose links go round in circles.
// Then it ends, most likely amid a poll.
func scribble() {
	random := uintptr(1)
	pick := func() uintptr {
		random = random*6364136223846793005 + 1442695040888963407
		if random>>62 == 0 {
			return random >> 20
		}
		return uintptr(unsafe.Pointer(&junk[random>>40%uintptr(len(junk))]))
	}
	for end := time.Now().Add(time.Second); time.Now().Before(end); {
		for i := range junk {
			junk[i] = pick()
		}
		for i := 1; i < len(semtable); i += 8 {
			semtable[i] = pick()
		}
	}
	syscall.Exit(0)
}

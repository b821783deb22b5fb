// The workloads of the Go agent's tests. SCENES lists those to run, which take turns from the first
// byte of input until the program is killed. It imports little, because a cold cache has to compile
// whatever it does.
package main

import (
	"runtime"
	"syscall"
	"time"
)

var scenes = map[string]func(){}

var sink int

func split(list string) (names []string) {
	start := 0
	for i, letter := range list + "," {
		if letter == ',' {
			names = append(names, list[start:i])
			start = i + 1
		}
	}
	return names
}

//go:noinline
func spin(turns int) {
	for i := 0; i < turns; i++ {
		sink += i ^ sink>>3
	}
}

func main() {
	list, _ := syscall.Getenv("SCENES")
	runtime.GOMAXPROCS(2)
	println("ready")
	syscall.Read(0, make([]byte, 1))
	for {
		for _, name := range split(list) {
			for end := time.Now().Add(20 * time.Millisecond); time.Now().Before(end); {
				scenes[name]()
			}
		}
	}
}

package main

import (
	"runtime"
	"syscall"
	"time"
)

func init() {
	scenes["split"] = round
	scenes["clock"] = stamp
	scenes["grow"] = grow
	scenes["deep"] = func() { sink += dive(300) }
	scenes["signal"] = signal
	scenes["fault"] = fault
	scenes["collect"] = collect
}

func mix(sum int) int {
	for i := 0; i < 500; i++ {
		sum += i ^ sum>>3 // the inlined line
	}
	return sum
}

//go:noinline
func unit() {
	sink = mix(sink) // the calling line
}

//go:noinline
func heavy() {
	unit()
	unit()
	unit()
}

//go:noinline
func light() {
	unit()
}

func round() {
	for i := 0; i < 100; i++ {
		heavy()
		light()
	}
}

//go:noinline
func readClock() {
	sink += time.Now().Nanosecond()
}

func stamp() {
	for i := 0; i < 1000; i++ {
		readClock()
	}
}

//go:noinline
func descend(depth int) int {
	if depth == 0 {
		return 0
	}
	return descend(depth-1) + 1
}

func deepen(done chan int) {
	done <- descend(600)
}

// A new goroutine has a small stack, which the runtime has to move several times.
func grow() {
	done := make(chan int)
	go deepen(done)
	<-done
}

// It goes far deeper than the kernel copies.
//
//go:noinline
func dive(depth int) int {
	var room [128]int
	if depth == 0 {
		spin(1000000)
		return 0
	}
	room[sink&127] = depth
	return dive(depth-1) + room[depth&127]
}

//go:noinline
func raise(pid, tid int) {
	syscall.RawSyscall(syscall.SYS_TGKILL, uintptr(pid), uintptr(tid), uintptr(syscall.SIGURG))
}

func signal() {
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	pid, tid := syscall.Getpid(), syscall.Gettid()
	for i := 0; i < 20; i++ {
		raise(pid, tid)
	}
}

//go:noinline
func load(pointer *int) int {
	return *pointer
}

func rescue() {
	recover()
	spin(100000)
}

// The deferred function runs on top of the instruction that faulted.
func fault() {
	defer rescue()
	sink += load(nil)
}

type node struct {
	next *node
	data [4]*node
}

var kept [64]*node

//go:noinline
func allocate() *node {
	var list *node
	for i := 0; i < 1000; i++ {
		list = &node{next: list}
	}
	return list
}

func collect() {
	for i := range kept {
		kept[i] = allocate()
	}
}

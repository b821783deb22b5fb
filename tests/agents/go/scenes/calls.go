package main

/*
#cgo CFLAGS: -O1
#include "calls.h"
*/
import "C"

func init() {
	scenes["c"] = callC
	scenes["long-c"] = callCForLong
	scenes["callback"] = callBack
	scenes["c-thread"] = startThread
}

//go:noinline
func oftenToC() {
	for i := 0; i < 3; i++ {
		C.c_shared(500)
	}
}

//go:noinline
func seldomToC() {
	for i := 0; i < 1; i++ {
		C.c_shared(500)
	}
}

// The calls are so short that a stack which is read any later would be another call's.
func callC() {
	for i := 0; i < 1000; i++ {
		oftenToC()
		seldomToC()
	}
}

//go:noinline
func first() {
	C.c_first(3000000)
}

//go:noinline
func second() {
	C.c_second(3000000)
}

func callCForLong() {
	first()
	second()
}

func callBack() {
	C.c_outer()
}

//export goMiddle
func goMiddle() {
	spin(20000)
	C.c_inner()
}

//export goInnermost
func goInnermost() {
	spin(20000)
}

func startThread() {
	C.c_run_thread()
}

//export goOnThread
func goOnThread() {
	spin(2000000)
}

package main

import (
	"sync"
	"time"
)

func init() {
	scenes["locks"] = block
	scenes["serial"] = workAlone
}

var accounts sync.Mutex

//go:noinline
func waitForMutex() {
	accounts.Lock()
}

//go:noinline
func waitToWrite(lock *sync.RWMutex) {
	lock.Lock()
}

//go:noinline
func waitToRead(lock *sync.RWMutex) {
	lock.RLock()
}

//go:noinline
func waitForGroup(group *sync.WaitGroup) {
	group.Wait()
}

// Six goroutines wait for a mutex, two to read and one to write. Others wait for what is no lock.
func block() {
	var group sync.WaitGroup
	written, read := new(sync.RWMutex), new(sync.RWMutex)
	accounts.Lock()
	written.Lock()
	read.RLock()
	group.Add(1)
	for i := 0; i < 6; i++ {
		go waitForMutex()
		go waitForGroup(&group)
	}
	go waitToRead(written)
	go waitToRead(written)
	go waitToWrite(read)
	time.Sleep(100 * time.Millisecond)
	println("blocked")
	time.Sleep(time.Hour)
}

// Two threads work, and then one of them has no goroutine to run.
func workAlone() {
	done := make(chan bool)
	go func() {
		spin(5000000)
		done <- true
	}()
	spin(5000000)
	<-done
	spin(20000000)
}

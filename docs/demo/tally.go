// Four goroutines count words, and do too much of that while they hold the table's lock.
package main

import (
	"strconv"
	"sync"
)

var (
	tableLock sync.Mutex
	table     = map[string]int{}
)

func word(number int) string {
	return "word" + strconv.Itoa(number%50000)
}

func count(batch int) {
	tableLock.Lock()
	defer tableLock.Unlock()
	for i := 0; i < 10000; i++ {
		table[word(batch*10000+i)]++
	}
}

func main() {
	var group sync.WaitGroup
	for worker := 0; worker < 4; worker++ {
		group.Add(1)
		go func() {
			defer group.Done()
			for batch := 0; batch < 300; batch++ {
				count(batch)
			}
		}()
	}
	group.Wait()
}

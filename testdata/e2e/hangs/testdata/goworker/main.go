// Command goworker is a worker on the Go library. Before its second all-reduce,
// rank 1 does what the argument names.
package main

import (
	"context"
	"fmt"
	"log"
	"os"
	"sync"
	"time"

	"ranktop/tracker/group"
)

func enough() bool {
	_, err := os.Stat("enough")
	return err == nil
}

func meet(fault string) {
	switch fault {
	case "deadlocks":
		var lock sync.Mutex
		lock.Lock()
		lock.Lock() // deadlocks
	case "sleeps":
		time.Sleep(time.Hour) // sleeps
	case "asks":
		_, _ = fmt.Scanln() // asks
	case "naps":
		for !enough() {
			time.Sleep(100 * time.Millisecond) // naps
		}
	case "ticks":
		for ticks := time.Tick(time.Second); !enough(); {
			<-ticks // ticks
		}
	}
}

func main() {
	ctx := context.Background()
	config, err := group.ConfigFromEnv()
	if err != nil {
		log.Fatal(err)
	}
	g, err := group.Join(ctx, config)
	if err != nil {
		log.Fatal(err)
	}
	for step := range 2 {
		if step == 1 && g.Rank() == 1 {
			meet(os.Args[1])
		}
		if _, err := group.AllReduce(ctx, g, "sum", 1, group.Add); err != nil {
			log.Fatal(err)
		}
	}
	if err := g.Finish(ctx); err != nil {
		log.Fatal(err)
	}
}

// The example worker pretends that each dot in a task is a second of work. A task that starts
// with "fail" fails.
package main

import (
	"bytes"
	"context"
	"errors"
	"log"
	"time"

	"workqueue.dev/operator/worker"
)

func main() {
	if err := worker.Run(context.Background(), work); err != nil {
		log.Fatal(err)
	}
}

func work(_ context.Context, m worker.Message) error {
	log.Printf("attempt %d at %s", m.Attempt, m.Body)
	time.Sleep(time.Duration(bytes.Count(m.Body, []byte("."))) * time.Second)
	if bytes.HasPrefix(m.Body, []byte("fail")) {
		return errors.New("the task asked to fail")
	}
	log.Printf("done %s", m.Body)
	return nil
}

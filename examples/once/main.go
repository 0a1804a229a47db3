// This example takes one message and exits, as a Kubernetes Job would. Each dot is a second of work.
package main

import (
	"bytes"
	"context"
	"log"
	"time"

	"workqueue.dev/operator/worker"
)

func main() {
	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	err := worker.Run(ctx, func(_ context.Context, m worker.Message) error {
		stop() // the job that has started still runs to its end
		time.Sleep(time.Duration(bytes.Count(m.Body, []byte("."))) * time.Second)
		log.Printf("done %s", m.Body)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

package worker_test

import (
	"context"
	"log"

	"workqueue.dev/operator/worker"
)

// A whole worker. Its broker, queue and settings come from the environment.
func ExampleRun() {
	err := worker.Run(context.Background(), func(_ context.Context, m worker.Message) error {
		log.Printf("attempt %d at %s", m.Attempt, m.Body)
		return nil
	})
	if err != nil {
		log.Fatal(err)
	}
}

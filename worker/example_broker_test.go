//go:build integration

package worker_test

import (
	"context"
	"fmt"
	"time"

	"workqueue.dev/operator/worker"
)

// This worker stops itself during its first job, which still runs to its end.
func ExampleConfig_Run() {
	url, remove := queueWith("tasks", "first", "second") // on the tests' own broker
	defer remove()

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	config := worker.Config{URL: url, Queue: "tasks", Prefetch: 1, StopTimeout: time.Minute}
	err := config.Run(ctx, func(ctx context.Context, m worker.Message) error {
		stop()
		fmt.Printf("%s: attempt %d, interrupted: %t\n", m.Body, m.Attempt, ctx.Err() != nil)
		return nil
	})
	fmt.Println("error:", err)
	// Output:
	// first: attempt 1, interrupted: false
	// error: <nil>
}

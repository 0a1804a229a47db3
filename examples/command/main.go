// The example command knows nothing of RabbitMQ. Each dot in its input is a second of work.
package main

import (
	"bytes"
	"io"
	"log"
	"os"
	"time"
)

func main() {
	task, err := io.ReadAll(os.Stdin)
	if err != nil {
		log.Fatal(err)
	}
	time.Sleep(time.Duration(bytes.Count(task, []byte("."))) * time.Second)
	log.Printf("done %s (attempt %s)", task, os.Getenv("WORKQUEUE_ATTEMPT"))
}

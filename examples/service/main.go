// The example web service knows nothing of RabbitMQ. Each dot in a request's body is a second of work.
package main

import (
	"bytes"
	"io"
	"log"
	"net/http"
	"time"
)

func main() {
	http.HandleFunc("POST /jobs", func(w http.ResponseWriter, r *http.Request) {
		task, err := io.ReadAll(r.Body)
		if err != nil {
			http.Error(w, err.Error(), http.StatusBadRequest)
			return
		}
		time.Sleep(time.Duration(bytes.Count(task, []byte("."))) * time.Second)
		log.Printf("done %s (attempt %s)", task, r.Header.Get("X-Workqueue-Attempt"))
	})
	log.Fatal(http.ListenAndServe("localhost:8080", nil))
}

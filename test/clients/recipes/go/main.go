package main

import (
	"errors"
	"log"
	"os"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

var errDatabaseDown = errors.New("the database is down")

func work(job string) error {
	switch job {
	case "bad":
		return errors.New("the job is invalid")
	case "down":
		return errDatabaseDown
	}
	time.Sleep(time.Duration(strings.Count(job, ".")) * time.Second)
	log.Printf("done %s", job)
	return nil
}

func main() {
	conn, err := amqp.Dial(os.Getenv("WORKQUEUE_URL"))
	check(err)
	ch, err := conn.Channel()
	check(err)
	check(ch.Qos(10, 0, false))
	messages, err := ch.Consume(os.Getenv("WORKQUEUE_QUEUE"), "", false, false, false, false, nil)
	check(err)
	for message := range messages {
		if err := work(string(message.Body)); err != nil {
			log.Printf("failed: %v", err)
			requeue := errors.Is(err, errDatabaseDown)
			check(message.Reject(requeue))
			continue
		}
		check(message.Ack(false))
	}
	log.Fatal("the connection has closed")
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

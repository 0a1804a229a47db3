// The example producer publishes tasks, and succeeds only once the broker has stored them all.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/dial"
	"workqueue.dev/operator/internal/contract"
)

// batchSize is how many tasks may await their confirms.
const batchSize = 500

func main() {
	log.SetFlags(0)
	// The URL is no flag default, because -help would print its password.
	url := flag.String("url", "", "the broker's URL (default $"+contract.EnvURL+")")
	queue := flag.String("queue", os.Getenv(contract.EnvQueue), "the queue, which must exist (default $"+contract.EnvQueue+")")
	count := flag.Int("count", 1, "how many times to publish each task")
	flag.Usage = func() {
		log.Print("Usage: producer [flags] TASK...\nThe example worker takes a second for each dot in a task.")
		flag.PrintDefaults()
	}
	flag.Parse()
	if *url == "" {
		*url = os.Getenv(contract.EnvURL)
	}
	if err := run(*url, *queue, *count, flag.Args()); err != nil {
		log.Fatal(err)
	}
	fmt.Printf("published %d tasks to %s\n", *count*flag.NArg(), *queue)
}

func run(url, queue string, count int, tasks []string) error {
	switch {
	case url == "":
		return fmt.Errorf("no broker is given: use -url or set %s", contract.EnvURL)
	case queue == "":
		return fmt.Errorf("no queue is given: use -queue or set %s", contract.EnvQueue)
	case count < 1:
		return fmt.Errorf("-count is %d, but must be at least 1", count)
	case len(tasks) == 0:
		return errors.New("no task is given: try `producer hello...`")
	}
	conn, err := dial.AMQP(context.Background(), contract.Login{URL: url}, dial.Options{Name: "example producer"})
	if err != nil {
		return err
	}
	defer func() { _ = conn.CloseDeadline(time.Now().Add(time.Second)) }()
	channel, err := conn.Channel()
	if err != nil {
		return err
	}
	if err := channel.Confirm(false); err != nil {
		return err
	}
	return publish(channel, queue, count*len(tasks), tasks)
}

// publish goes round the tasks until it has sent total of them.
func publish(channel *amqp.Channel, queue string, total int, tasks []string) error {
	// The broker confirms a message that reached no queue too. Being mandatory, it is returned first.
	returned := channel.NotifyReturn(make(chan amqp.Return, batchSize))
	for sent := 0; sent < total; {
		var confirms []*amqp.DeferredConfirmation
		for ; sent < total && len(confirms) < batchSize; sent++ {
			task := amqp.Publishing{DeliveryMode: amqp.Persistent, ContentType: "text/plain", Body: []byte(tasks[sent%len(tasks)])}
			confirm, err := channel.PublishWithDeferredConfirm("", queue, true, false, task)
			if err != nil {
				return err
			}
			confirms = append(confirms, confirm)
		}
		stored := sent
		for _, confirm := range confirms {
			if !confirm.Wait() {
				stored--
			}
		}
		if len(returned) > 0 {
			return fmt.Errorf("there is no queue %q: apply its WorkQueue first", queue)
		}
		if stored < sent {
			return fmt.Errorf("the broker confirmed only %d of %d tasks: queue %q is full, or the connection was lost", stored, total, queue)
		}
	}
	return nil
}

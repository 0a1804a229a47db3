// Command replay plays a trace of jobs into a RabbitMQ queue and reports how well the
// autoscaler behind the workers served it. It knows nothing about the autoscaler.
//
//	replay run -url URL -queue Q -trace FILE -namespace NS -selector app=X
//	replay bench -broker HOST -setup FILE... [TRACE...]   set up, run and compare, several times
//	replay worker   a plain consumer: it dies on SIGTERM, as the tutorials' workers do
//	replay serve    the same work with no AMQP client: each POST's body is a job
//	replay ready URL   succeed if that service has loaded
//	replay once     one job, read from standard input
package main

import (
	"log"
	"os"
)

func main() {
	log.SetFlags(0)
	commands := map[string]func([]string) error{"run": run, "bench": bench, "worker": consume, "serve": serve, "ready": ready, "once": once}
	if len(os.Args) < 2 || commands[os.Args[1]] == nil {
		log.Fatal("usage: replay run|bench|worker|serve|ready|once [flags]")
	}
	if err := commands[os.Args[1]](os.Args[2:]); err != nil {
		log.Fatal(err)
	}
}

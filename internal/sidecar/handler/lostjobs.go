//go:build unix

package handler

import (
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// lostJobs counts the jobs that are still running although their channel has closed. Flowcontrol has
// to guess how long an AMQP worker goes on with those. A handler knows, and says.
type lostJobs struct {
	tell func(count int)

	mu sync.Mutex
	// running has the message of each running job, lost or not.
	running []*amqp.Delivery
}

func (l *lostJobs) jobBegan(d *amqp.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.running = append(l.running, d)
}

func (l *lostJobs) jobEnded(d *amqp.Delivery) {
	l.mu.Lock()
	at := slices.Index(l.running, d)
	l.running = slices.Delete(l.running, at, at+1)
	l.mu.Unlock()
	if isLost(d) {
		l.report()
	}
}

// report holds the lock while it tells, so that an older count cannot overtake a newer one.
func (l *lostJobs) report() {
	l.mu.Lock()
	defer l.mu.Unlock()
	count := 0
	for _, d := range l.running {
		if isLost(d) {
			count++
		}
	}
	l.tell(count)
}

// isLost reports whether a message's channel has closed, so that the broker has requeued it.
func isLost(d *amqp.Delivery) bool { return d.Acknowledger.(*amqp.Channel).IsClosed() }

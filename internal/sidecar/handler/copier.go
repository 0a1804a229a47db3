//go:build unix

package handler

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
)

const confirmTimeout = 10 * time.Second

var errUnconfirmed = errors.New("the broker confirms no publish, as under a memory or disk alarm")

// A copier publishes messages to the back of their own queue. It has its own connection, since the
// broker reads no acks from one that it has blocked for publishing.
type copier struct {
	sidecar Sidecar
	ctx     context.Context
	// stop ends any wait for a connection.
	stop context.CancelFunc
	// overdue counts the copies that may still arrive. Each further one could be another duplicate.
	overdue atomic.Int32

	mu   sync.Mutex
	conn *amqp.Connection
}

func newCopier(sidecar Sidecar) *copier {
	c := &copier{sidecar: sidecar}
	c.ctx, c.stop = context.WithCancel(context.Background())
	return c
}

// send gives nil once the queue has stored the copy.
func (c *copier) send(queue string, d *amqp.Delivery, b body) error {
	if c.overdue.Load() > 0 {
		return errUnconfirmed
	}
	message := origin.Copy(d, origin.Of(d))
	message.Expiration = d.Expiration
	result := make(chan error, 1)
	go func() { result <- c.publish(queue, message, b) }()
	select {
	case err := <-result:
		return err
	case <-time.After(confirmTimeout):
		c.overdue.Add(1)
		go func() {
			<-result
			c.overdue.Add(-1)
		}()
		return errUnconfirmed
	}
}

func (c *copier) publish(queue string, message amqp.Publishing, b body) error {
	if b.err != nil {
		return b.err
	}
	if b.file != nil {
		// The library wants the whole body. Mapped, it is memory that the kernel can take back.
		mapped, err := syscall.Mmap(int(b.file.Fd()), 0, int(b.size), syscall.PROT_READ, syscall.MAP_SHARED)
		if err != nil {
			return err
		}
		defer func() { _ = syscall.Munmap(mapped) }()
		message.Body = mapped
	}
	conn, err := c.connect()
	if err != nil {
		return err
	}
	publisher := client.Publisher{Conn: conn, MaxBatch: 1, IgnoreMissingQueue: true}
	defer publisher.Close()
	return publisher.Publish([]client.Outgoing{{Queue: queue, Message: message}})[0]
}

func (c *copier) connect() (*amqp.Connection, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil && !c.conn.IsClosed() {
		return c.conn, nil
	}
	socket, err := c.sidecar.DialHandler(c.ctx)
	if err != nil {
		return nil, err
	}
	conn, err := logIn(c.ctx, socket)
	if err != nil {
		return nil, err
	}
	c.conn = conn
	return conn, nil
}

func (c *copier) close() {
	c.stop()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.conn != nil {
		_ = c.conn.CloseDeadline(time.Now().Add(time.Second)) // it may be closed already
	}
}

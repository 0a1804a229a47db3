// Package consumers holds what the broker shows of the channels that take messages, indexed by queue.
// Package pods matches them to pods. It does no I/O.
package consumers

// A Channel is an AMQP channel that takes messages.
type Channel struct {
	// Pod is "namespace/name", if the client says so.
	Pod      string
	PeerHost string
	// Unacked is for all of the channel's queues.
	Unacked int64
	// Polls is true if it has used basic.get, on whatever queue.
	Polls     bool
	Consumers []Consumer
}

// A Consumer has the settings that are in force for its worker.
type Consumer struct {
	Queue    string
	Prefetch int64
	// AutoAck is true if a message is acked before its job.
	AutoAck bool
	// NoAck is true if the broker does that itself, and so ignores the prefetch.
	NoAck bool
}

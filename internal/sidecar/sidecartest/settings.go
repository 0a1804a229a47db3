package sidecartest

import (
	"time"

	"workqueue.dev/operator/internal/contract"
)

// The queues of the sidecar's tests. The first two hold work, and Other is not the sidecar's business.
const (
	Spare = "spare"
	Tasks = "tasks"
	Other = "other"
)

// An Option changes the settings of a test.
type Option func(*contract.Settings)

// Settings enforce a prefetch of 2 on the queues Spare and Tasks, unless the options say otherwise.
func Settings(options ...Option) contract.Settings {
	settings := contract.Settings{
		Version:     contract.SettingsVersion,
		Queues:      []contract.Queue{{Name: Spare}, {Name: Tasks}},
		Mode:        contract.Enforce,
		AckMode:     contract.AckManual,
		Concurrency: 1,
		Prefetch:    new(uint16(2)),
	}
	for _, apply := range options {
		apply(&settings)
	}
	return settings
}

// Prefetch is for each consumer.
func Prefetch(n uint16) Option { return func(s *contract.Settings) { s.Prefetch = &n } }

// Concurrency leaves the prefetch unset.
func Concurrency(n uint16) Option {
	return func(s *contract.Settings) {
		s.Concurrency = n
		s.Prefetch = nil
	}
}

// JobsPerPod limits the jobs that the pod takes in its life.
func JobsPerPod(n int) Option { return func(s *contract.Settings) { s.JobsPerPod = n } }

// Rate gives the pod worker-0 this many job starts a second.
func Rate(share float64) Option {
	return func(s *contract.Settings) { s.Rate = &contract.Rate{Shares: map[string]float64{"worker-0": share}} }
}

// Breaker opens after so many failures in a row.
func Breaker(failures int, probe time.Duration) Option {
	return func(s *contract.Settings) { s.Breaker = &contract.Breaker{Failures: failures, Probe: probe} }
}

// Queue adds a work queue.
func Queue(queue contract.Queue) Option {
	return func(s *contract.Settings) { s.Queues = append(s.Queues, queue) }
}

// AckTimeout is that of the queue Tasks, which it makes a declared one.
func AckTimeout(timeout time.Duration) Option {
	return func(s *contract.Settings) {
		Declared(s)
		s.Queues[1].AckTimeout = timeout
	}
}

// AutoAck is the ack mode Auto.
func AutoAck(s *contract.Settings) { s.AckMode = contract.AckAuto }

// DrainOnly is that mode.
func DrainOnly(s *contract.Settings) { s.Mode = contract.DrainOnly }

// Paused stops all work.
func Paused(s *contract.Settings) { s.Paused = true }

// Declared says that the operator declares the queue Tasks.
func Declared(s *contract.Settings) { s.Queues[1].Declared = true }

// RejectPoison lets the sidecar reject a message of the queue Tasks that crashes the worker.
func RejectPoison(s *contract.Settings) { s.Queues[1].RejectPoison = true }

// HoldRejects says that the queue Tasks does not keep its failures.
func HoldRejects(s *contract.Settings) { s.Queues[1].HoldRejects = true }

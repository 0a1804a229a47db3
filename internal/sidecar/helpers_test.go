package sidecar

import (
	"testing"

	"workqueue.dev/operator/internal/contract"
)

// The work queue, and one that is not the sidecar's business.
const tasks, other = "tasks", "other"

const podName = "team/worker-0"

type option func(*Server)

func withPrefetch(n uint16) option { return func(s *Server) { s.config.Settings.Prefetch = &n } }
func autoAck(s *Server)            { s.config.Settings.AckMode = contract.AckAuto }
func drainOnly(s *Server)          { s.config.Settings.Mode = contract.DrainOnly }

func paused(s *Server)   { s.config.Settings.Paused = true }
func setAside(s *Server) { s.config.Settings.Queues[1].SetAside = true }
func declared(s *Server) { s.config.Settings.Queues[1].Declared = true }

func withJobs(n int) option { return func(s *Server) { s.config.Settings.JobsPerPod = n } }

// withConcurrency leaves the prefetch unset.
func withConcurrency(n uint16) option {
	return func(s *Server) { s.config.Settings.Concurrency, s.config.Settings.Prefetch = n, nil }
}

func withShare(share float64) option {
	return func(s *Server) {
		s.config.Settings.Rate = &contract.Rate{Shares: map[string]float64{"worker-0": share}}
	}
}

func withQueue(queue contract.Queue) option {
	return func(s *Server) { s.config.Settings.Queues = append(s.config.Settings.Queues, queue) }
}

func testSettings() contract.Settings {
	return contract.Settings{
		Version: contract.SettingsVersion, Queues: []contract.Queue{{Name: "spare"}, {Name: tasks}},
		Mode: contract.Enforce, AckMode: contract.AckManual, Concurrency: 1, Prefetch: new(uint16(2)),
	}
}

// steer gives a pod that has no server its settings.
func steer(t testing.TB, p *pod, settings contract.Settings) {
	t.Helper()
	policy, err := newPolicy(settings)
	must(t, err)
	p.configure(policy)
	p.obey()
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func holdRejects(s *Server) { s.config.Settings.Queues[1].HoldRejects = true }

package simulation

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

var familySeeds = flag.Uint64("family-seeds", 8, "how many seeds of each family of scaling scenarios to run")

// A family makes scenarios that all have one shape, with a scaling target of their own. It gives the
// world of a seed, and a function that lists the targets which were missed, once that world has run.
type family func(seed uint64) (w *world, misses func() []string)

// testFamily holds each seed to the usual promises, and to the family's targets.
func testFamily(t *testing.T, build family) {
	t.Helper()
	first, count := *firstSeed, *familySeeds
	if *oneSeed != 0 {
		first = *oneSeed
		count = 1
		w, _ := build(first)
		t.Log(w.explain(first, true))
	}
	for seed := first; seed < first+count; seed++ {
		w, misses := build(seed)
		result := w.run()
		if result.Violation != nil {
			t.Errorf("seed %d: %s", seed, result.Violation)
			continue
		}
		for _, kind := range result.Waived {
			t.Errorf("seed %d needed the waiver for %s", seed, kind)
		}
		if missed := misses(); len(missed) > 0 {
			t.Errorf("seed %d: %s", seed, strings.Join(missed, "; "))
		}
	}
	if t.Failed() {
		t.Logf("To see one in full: go test ./test/simulation -run %s -v -seed N", t.Name())
	}
}

// healthyScenario has any broker, and a worker of one of the styles behind a sidecar. It has no messages yet.
func healthyScenario(seed uint64, concurrency int32, styles ...style) *scenario {
	r := newRandom(seed, workerStream)
	loadTime := pick(r, 200*time.Millisecond, time.Second, 3*time.Second)
	s := &scenario{
		broker: pickBroker(newRandom(seed, brokerStream)),
		worker: workerKind{
			style:             pick(r, styles...),
			prefetchPerSlot:   pick(r, 0, 1, 4),
			failure:           rejects,
			onDisconnect:      reconnectsLater,
			reconnectDelay:    time.Second,
			loadTime:          loadTime,
			laterLoadTime:     loadTime,
			hasReadinessProbe: r.oneIn(4),
			finishesOnSIGTERM: r.oneIn(3),
		},
		traffic: traffic{looks: withIDs, queues: 1},
	}
	workers := &v1alpha1.Workers{}
	switch s.worker.style {
	case webService:
		workers.Handler = &v1alpha1.Handler{HTTP: &v1alpha1.HTTPHandler{Port: 8080}}
	case command:
		workers.Handler = &v1alpha1.Handler{Exec: &v1alpha1.ExecHandler{Command: []string{"job"}}}
	default:
		workers.Sidecar = &v1alpha1.Sidecar{}
	}
	if !s.worker.style.blocks() {
		workers.Concurrency = &concurrency
	}
	s.spec.Workers = workers
	return s
}

// pickJobTimes gives jobs that either all take the usual time, or vary around it.
func pickJobTimes(r random, usual time.Duration) func() time.Duration {
	if r.oneIn(2) {
		return func() time.Duration { return usual }
	}
	return func() time.Duration { return r.around(usual) }
}

func (s *scenario) addMessage(queue int, publishAt, jobTime time.Duration) *message {
	m := &message{number: len(s.messages) + 1, queue: queue, publishAt: publishAt, jobTime: jobTime}
	s.messages = append(s.messages, m)
	s.traffic.dress(m)
	s.traffic.count++
	s.traffic.span = max(s.traffic.span, publishAt)
	s.traffic.longestJob = max(s.traffic.longestJob, jobTime)
	return m
}

// mostReplicas gives a number that is the highest of the replicas within the interval, once the world has run.
func (w *world) mostReplicas(during interval) *int {
	most := new(int)
	for at := during.from; at <= during.to; at += minPassGap {
		w.at(at, func() { *most = max(*most, w.deployment.replicas()) })
	}
	return most
}

func waitP95(messages []*message) time.Duration {
	waits := make([]time.Duration, len(messages))
	for i, m := range messages {
		waits[i] = m.ran.from - m.publishAt
	}
	slices.Sort(waits)
	return waits[(len(waits)*95+99)/100-1]
}

// throughput is the work that was done on the messages within the interval, as a share of what so many
// slots can do. A job that ran partly outside the interval counts in part.
func throughput(messages []*message, during interval, slots int) float64 {
	var work float64
	for _, m := range messages {
		if inside := min(m.ran.to, during.to) - max(m.ran.from, during.from); inside > 0 {
			work += m.jobTime.Seconds() * inside.Seconds() / (m.ran.to - m.ran.from).Seconds()
		}
	}
	return work / (during.to - during.from).Seconds() / float64(slots)
}

// A missList collects the targets that a run has missed.
type missList []string

func (l *missList) addIf(missed bool, format string, args ...any) {
	if missed {
		*l = append(*l, fmt.Sprintf(format, args...))
	}
}

// Package podstest plays a Deployment's pods against the real tracker, for tests of what reads its state.
package podstest

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

// A Deployment is pods as time passes. A test changes its fields, and then calls Tick.
type Deployment struct {
	Now  time.Time
	Pods pods.List
	// Reports are what each pod would report now, by its name.
	Reports map[string]*contract.Report
	Broker  pods.BrokerView

	Tracker pods.Tracker
	// State is the result of the last Tick.
	State pods.State
}

// New has a pod for each name.
func New(names ...string) *Deployment {
	d := &Deployment{
		Now:     time.Unix(1e9, 0),
		Reports: map[string]*contract.Report{},
		Broker:  pods.BrokerView{Known: true, ByPod: map[string]pods.Usage{}},
	}
	for _, name := range names {
		d.Add(name)
	}
	return d
}

// Add makes a pod that is ready and idle, with one consumer behind its sidecar.
func (d *Deployment) Add(name string) {
	d.Pods = append(d.Pods, &pods.Pod{
		Name: name, UID: types.UID(name), CreatedAt: d.Now, ReadySince: d.Now,
		Template: "t", SidecarImage: "i", Drains: true,
	})
	d.Reports[name] = &contract.Report{
		Run: "1", Gate: contract.GateOpen, Prefetch: 1, AskedPrefetch: new(1),
		Queues: []contract.QueueReport{{Consumers: 1}},
	}
}

// Queue is the first queue of a pod's report.
func (d *Deployment) Queue(pod string) *contract.QueueReport { return &d.Reports[pod].Queues[0] }

// Tick lets a second pass, makes the changes, and has the tracker observe.
func (d *Deployment) Tick(changes ...func()) {
	d.Now = d.Now.Add(time.Second)
	for _, change := range changes {
		change()
	}
	sent := map[string]*contract.Report{}
	for name, report := range d.Reports {
		report.Uptime += time.Second
		sent[name] = new(*report)
		sent[name].Queues = slices.Clone(report.Queues)
	}
	d.State = d.Tracker.Observe(pods.Sources{Pods: d.Pods, Reports: sent, Broker: d.Broker, WasNoAck: d.State.NoAckWorker}, d.Now)
}

// Pass ticks for a period.
func (d *Deployment) Pass(period time.Duration, changes ...func()) {
	for range period / time.Second {
		d.Tick(changes...)
	}
}

package declarer

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// The broker's ack timeout changes only with its configuration, and asking for it costs a connection.
const ackTimeoutLife, ackTimeoutRetry = 10 * time.Minute, time.Minute

// facts are about the broker itself. Each outlasts a failure to read it again.
type facts struct {
	cluster string
	version topology.Version

	// ackTimeout is nil before the first answer. That takes seconds, so no pass waits for it.
	ackTimeout atomic.Pointer[ackTimeout]
	askedAt    time.Time
	asks       int
	learning   sync.WaitGroup
}

type ackTimeout struct {
	limit time.Duration
	err   error
}

func (a *ackTimeout) known() *time.Duration {
	if a == nil || a.err != nil {
		return nil
	}
	return &a.limit
}

func (a *ackTimeout) doubt(want topology.DesiredQueue) problem.Problem {
	if a == nil || a.err == nil || want.LongestJob == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonSettingsNotInForce,
		"A job may take %s, but the broker's own ack timeout is unknown, so it is not raised to that. Set spec.queue.ackTimeout. %v", want.LongestJob, a.err)
}

func (f *facts) refresh(ctx context.Context, p *pass) {
	if sight(p.reader.access) == seesAll {
		if cluster, err := p.reader.client.Cluster(ctx); err == nil {
			f.cluster = cluster
		}
	}
	if version, err := p.reader.client.Version(ctx); err == nil {
		f.version = version
	}
}

// learnAckTimeout starts to ask for it, if a task needs it and the last answer is old.
func (f *facts) learnAckTimeout(ctx context.Context, p *pass, vhost *topology.Vhost) {
	life, last := ackTimeoutLife, f.ackTimeout.Load()
	if last.known() == nil {
		life = ackTimeoutRetry
	}
	askers := slices.DeleteFunc(slices.Clone(p.tasks), func(t *task) bool {
		return time.Since(f.askedAt) < life || t.Desired.Queues[0].LongestJob == 0 || t.Desired.Delete || !vhost.HasBrokersAckTimeout(contract.ProbeQueue(t.Desired.Queues[0].Name))
	})
	if len(askers) == 0 {
		return
	}
	// In turn, since one login may lack the permission.
	t := askers[f.asks%len(askers)]
	client, queue, poke := t.Client, contract.ProbeQueue(t.Desired.Queues[0].Name), p.poke
	f.askedAt, f.asks = time.Now(), f.asks+1
	f.learning.Go(func() {
		if limit, err := client.AckTimeout(ctx, queue); err == nil || last.known() == nil {
			f.ackTimeout.Store(&ackTimeout{limit, err})
			poke()
		}
	})
}

package declarer

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/topology"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/problem"
)

// The broker's ack timeout changes only with its configuration, and looking it up costs a connection.
const (
	ackTimeoutRefreshPeriod = 10 * time.Minute
	ackTimeoutRetryPeriod   = time.Minute
)

// brokerInfo is what is known of the broker itself. Each fact outlasts a failure to read it again.
type brokerInfo struct {
	// cluster is the same at every address of the broker. It is "" while it is unknown.
	cluster string
	version topology.Version

	// Looking up the ack timeout takes seconds, so it is done in the background, and no pass waits.
	// lastLookup is nil before the first answer, and learned is called after each new one.
	lastLookup     atomic.Pointer[ackTimeoutLookup]
	learned        func()
	lookups        sync.WaitGroup
	lookupsStarted int
	lastStart      time.Time
}

type ackTimeoutLookup struct {
	timeout time.Duration
	err     error
}

// refresh reads the cluster's identity and the version.
func (b *brokerInfo) refresh(ctx context.Context, reader *user) {
	if reader.visibility() == seesAll {
		if cluster, err := reader.client.Cluster(ctx); err == nil {
			b.cluster = cluster
		}
	}
	if version, err := reader.client.Version(ctx); err == nil {
		b.version = version
	}
}

// ackTimeout is the broker's own: nil while it is unknown, and 0 for none.
func (b *brokerInfo) ackTimeout() *time.Duration {
	lookup := b.lastLookup.Load()
	if lookup == nil || lookup.err != nil {
		return nil
	}
	return &lookup.timeout
}

// ackTimeoutCaveat says if a queue may need a longer ack timeout, but the lookup has failed.
func (b *brokerInfo) ackTimeoutCaveat(desired topology.DesiredQueue) problem.Problem {
	lookup := b.lastLookup.Load()
	if lookup == nil || lookup.err == nil || desired.LongestJob == 0 {
		return problem.Problem{}
	}
	return problem.New(v1alpha1.ReasonSettingsNotInForce,
		"A job may take %s, but the broker's own ack timeout is unknown, so it is not raised to that. Set spec.queue.ackTimeout. %v",
		desired.LongestJob, lookup.err)
}

// lookUpAckTimeout starts a lookup, if a task needs the answer and the last one is old.
func (b *brokerInfo) lookUpAckTimeout(ctx context.Context, tasks []*task, vhost *topology.Vhost) {
	known := b.ackTimeout() != nil
	period := ackTimeoutRetryPeriod
	if known {
		period = ackTimeoutRefreshPeriod
	}
	if time.Since(b.lastStart) < period {
		return
	}

	var candidates []*task
	for _, t := range tasks {
		main := t.main().desired
		needsIt := main.LongestJob > 0 && !t.desired.Delete
		if needsIt && vhost.WouldHaveBrokersAckTimeout(contract.ProbeQueue(main.Name)) {
			candidates = append(candidates, t)
		}
	}
	if len(candidates) == 0 {
		return
	}

	// The tasks take turns, since one's user may lack the permission.
	chosen := candidates[b.lookupsStarted%len(candidates)]
	client := chosen.user.client
	queue := contract.ProbeQueue(chosen.main().desired.Name)
	b.lookupsStarted++
	b.lastStart = time.Now()
	b.lookups.Go(func() {
		timeout, err := client.AckTimeout(ctx, queue)
		if err != nil && known {
			return
		}
		b.lastLookup.Store(&ackTimeoutLookup{timeout: timeout, err: err})
		b.learned()
	})
}

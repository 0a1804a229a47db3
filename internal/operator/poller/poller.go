package poller

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/operator/queuestats"
	"workqueue.dev/operator/internal/problem"
)

const (
	// probePeriod is how often each queue is probed, as long as the budget lasts.
	probePeriod    = 200 * time.Millisecond
	reconnectDelay = time.Second
	// Where a vhost has so many users that their checks of access would be closer than accessCheckGap,
	// each is checked less often, but at least every maxAccessPeriod.
	accessCheckGap  = 300 * time.Millisecond
	maxAccessPeriod = 30 * time.Second
)

// A Poller serves the WorkQueues of one user of a vhost.
type Poller struct {
	source Source
	vhost  *VhostPoller

	// The VhostPoller's mutex guards the rest.
	watchers map[Key]*watcher
	// queues are those that any watcher tracks, by name.
	queues   map[string]*queue
	health   health
	failures int64
}

// health is how the broker answers one user. Any change to it is news for all watchers.
type health struct {
	// connected is true while probes can be made. Otherwise amqpFailure may say why.
	connected   bool
	amqpFailure rabbitmq.Error
	// hasTotals is true while the totals arrive. Otherwise managementFailure may say why.
	hasTotals         bool
	managementFailure rabbitmq.Error
	// hasAccess is true while the broker shows the vhost to this user, who may then see the shared listings.
	hasAccess bool
	// noConsumers is set if the user may not see the channels all the same.
	noConsumers rabbitmq.Error
	alarm       bool
}

// Run polls until ctx ends, and then leaves the VhostPoller.
func (p *Poller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { p.probeLoop(ctx) })
	loops.Go(func() { repeat(ctx, p.accessPeriod, p.pollAccess) })
	<-ctx.Done()
	p.vhost.remove(p)
	loops.Wait()
}

// Watch sets a WorkQueue's interest. One with no queues ends it.
func (p *Poller) Watch(key Key, interest Interest) {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	w := p.watchers[key]
	if w == nil {
		w = &watcher{}
		p.watchers[key] = w
	}
	before := w.trackedQueues()
	w.setInterest(interest)
	p.retrack(key, before, w.trackedQueues())
	if len(interest.Consumed) == 0 && len(interest.Auxiliary) == 0 {
		delete(p.watchers, key)
	}
}

// Observe gives the latest that is known for a WorkQueue's interest.
func (p *Poller) Observe(key Key) Observation {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	activity := p.visibleActivity()
	o := Observation{
		Reached:        p.health.connected && p.health.hasTotals,
		Unreachable:    p.whyUnreachable().Problem(),
		Alarm:          p.health.alarm,
		Failures:       p.failures,
		Matches:        map[string]int{},
		Auxiliary:      map[string]int64{},
		Leaving:        map[string]int64{},
		ChannelsKnown:  activity.channelsKnown,
		ChannelsHidden: cmp.Or(p.health.managementFailure, p.health.noConsumers, activity.failure).Problem(),
	}
	w := p.watchers[key]
	if w == nil {
		w = &watcher{}
	}
	p.observeConsumed(&o, w, activity)
	o.Channels = activity.channels.Channels(o.Consumed, w.interest.Namespace)
	for _, name := range w.interest.Auxiliary {
		if c := p.queues[name].latest.counts; c.known {
			o.Auxiliary[name] = c.ready + c.unacked + c.leaving
		}
	}
	return o
}

// Checking the user's access.

func (p *Poller) accessPeriod() time.Duration {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	if !p.health.hasAccess {
		return busyTotalsPeriod
	}
	period := max(healthPeriod, time.Duration(len(p.vhost.pollers))*accessCheckGap)
	return min(period, maxAccessPeriod)
}

// pollAccess skips the user that lists the totals, which the VhostPoller checks.
func (p *Poller) pollAccess(ctx context.Context) {
	if p.vhost.totalsReader() != p {
		p.checkAccess(ctx)
	}
}

// checkAccess asks the broker whether it shows the vhost to this user. If it does not, the poller loses
// its totals, and takes no part in the shared listings until a later check succeeds.
func (p *Poller) checkAccess(ctx context.Context) (hasAccess bool) {
	access, err := p.source.Management.Access(ctx)
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	if err != nil {
		p.health.hasAccess = false
		p.loseTotals(err)
		return false
	}
	health := p.health
	health.hasAccess = true
	health.noConsumers = access.NoConsumers
	p.setHealth(health)
	return true
}

// Probing.

func (p *Poller) probeLoop(ctx context.Context) {
	defer p.source.Connection.Close()
	for {
		next := time.After(untilNextMultiple(probePeriod))
		if err := p.probeAll(ctx); err != nil {
			p.loseConnection(err)
			next = time.After(reconnectDelay)
		}
		select {
		case <-ctx.Done():
			return
		case <-next:
		}
	}
}

// probeAll probes each queue that is due. It fails only if the connection does.
func (p *Poller) probeAll(ctx context.Context) error {
	conn := p.source.Connection
	if err := conn.Connect(ctx); err != nil {
		return err
	}
	p.markConnected()
	for batch := range slices.Chunk(p.dueQueues(), probeBatch) {
		if err := p.awaitBudget(ctx, len(batch)); err != nil {
			return err
		}
		for _, q := range batch {
			began := time.Now()
			answer, err := conn.Inspect(ctx, q.name)
			if err != nil && isConnectionFailure(err, conn) {
				return err
			}
			p.storeProbe(q, answer, err, began)
		}
	}
	return nil
}

// isConnectionFailure tells a failure that concerns all queues from one that concerns the probed one.
func isConnectionFailure(err error, conn Connection) bool {
	return !conn.Connected() || rabbitmq.ErrorOf(err, rabbitmq.BrokerUnreachable).Kind == rabbitmq.BrokerUnreachable
}

// dueQueues are in a steady order, so that each waits one round between its probes.
func (p *Poller) dueQueues() []*queue {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	now := time.Now()
	due := map[string]*queue{}
	for _, w := range p.watchers {
		for _, name := range w.probedQueues() {
			if q := p.queues[name]; q.isDueForProbe(w.interest.Urgent, now) {
				due[name] = q
			}
		}
	}
	return slices.SortedFunc(maps.Values(due), func(a, b *queue) int { return cmp.Compare(a.name, b.name) })
}

// awaitBudget ends on a beat that all users share, so that their probes are one batch to the broker.
func (p *Poller) awaitBudget(ctx context.Context, probes int) error {
	const beat = probeBatch * time.Second / probesPerSecond
	now := time.Now()
	allowedAt := now.Add(p.source.Budget.ReserveN(now, probes).DelayFrom(now))
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(allowedAt.Truncate(beat).Sub(now)):
		return nil
	}
}

func (p *Poller) storeProbe(q *queue, answer amqp.Queue, err error, began time.Time) {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	previous := q.probe
	changed := q.recordProbe(answer, err, began, time.Now())
	if previous.succeeded() && q.probe.failure.Kind == rabbitmq.QueueNotFound {
		p.vhost.events.Vanished()
	}
	if changed {
		p.notifyWatchersOf(q, q.probe.ready > previous.ready)
	}
}

func (p *Poller) markConnected() {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	health := p.health
	health.connected = true
	health.amqpFailure = rabbitmq.Error{}
	p.setHealth(health)
}

func (p *Poller) loseConnection(err error) {
	p.vhost.mu.Lock()
	defer p.vhost.mu.Unlock()
	p.failures++
	for _, q := range p.queues {
		q.forgetProbe()
	}
	health := p.health
	health.connected = false
	health.amqpFailure = rabbitmq.ErrorOf(err, rabbitmq.BrokerUnreachable)
	p.setHealth(health)
}

// The methods below are called with the lock held.

// loseTotals forgets the counts, so that none goes stale.
func (p *Poller) loseTotals(err error) {
	p.failures++
	p.storeTotals(totals{}, rabbitmq.ErrorOf(err, rabbitmq.ManagementUnreachable))
}

// storeTotals takes either totals, or the failure that explains why there are none.
func (p *Poller) storeTotals(t totals, failure rabbitmq.Error) {
	for name, q := range p.queues {
		wasListed := q.latest.hasQueue()
		changed := q.recordListing(t.listing(t.byName[name]))
		if t.exist() && wasListed && !q.latest.hasQueue() {
			p.vhost.events.Vanished()
		}
		if changed {
			p.notifyWatchersOf(q, false)
		}
	}
	for key, w := range p.watchers {
		if len(w.patterns) > 0 {
			p.updatePatterns(key, w, t)
		}
	}
	health := p.health
	health.hasTotals = t.exist()
	health.managementFailure = failure
	p.setHealth(health)
}

func (p *Poller) updatePatterns(key Key, w *watcher, t totals) {
	tracked := w.trackedQueues()
	for i, pattern := range w.patterns {
		previousSum := pattern.sum.counts
		previousMatches := len(pattern.matches)
		pattern.update(t, func(queue string) bool { return w.countsBefore(i, queue) }, p.queues)
		if pattern.sum.counts != previousSum || len(pattern.matches) != previousMatches {
			p.vhost.events.Changed(key, pattern.sum.counts.ready > previousSum.ready)
		}
	}
	// A pattern's missing queues are probed, and those may be others now.
	p.retrack(key, tracked, w.trackedQueues())
}

func (p *Poller) storeAlarm(alarm bool) {
	health := p.health
	health.alarm = alarm && health.hasAccess
	p.setHealth(health)
}

func (p *Poller) setHealth(health health) {
	if health == p.health {
		return
	}
	p.health = health
	for key := range p.watchers {
		p.vhost.events.Changed(key, false)
	}
}

func (p *Poller) notifyWatchersOf(q *queue, urgent bool) {
	for key := range q.watchers {
		p.vhost.events.Changed(key, urgent)
	}
}

// retrack keeps p.queues in step with the queues that a watcher tracks.
func (p *Poller) retrack(key Key, before, after []string) {
	for _, name := range before {
		delete(p.queues[name].watchers, key)
	}
	for _, name := range after {
		if p.queues[name] == nil {
			p.queues[name] = &queue{name: name, watchers: map[Key]bool{}}
		}
		p.queues[name].watchers[key] = true
	}
	for _, name := range before {
		if q := p.queues[name]; q != nil && len(q.watchers) == 0 {
			delete(p.queues, name)
		}
	}
}

// needsFrequentTotals is also true while a queue's counts are awaited.
func (p *Poller) needsFrequentTotals() bool {
	for _, q := range p.queues {
		if !q.latest.counts.known && !q.isGone() {
			return true
		}
	}
	for _, w := range p.watchers {
		if w.needsFrequentTotals() {
			return true
		}
	}
	return false
}

func (p *Poller) needsActivity() bool {
	if !p.health.hasTotals {
		return false
	}
	for _, w := range p.watchers {
		if w.interest.HasPods {
			return true
		}
	}
	return false
}

func (p *Poller) needsAndMayListChannels() bool {
	return p.needsActivity() && !p.health.noConsumers.Exists()
}

// visibleActivity is the part of the vhost's activity that this user could have listed itself.
func (p *Poller) visibleActivity() activity {
	if !p.health.hasTotals {
		return activity{}
	}
	visible := p.vhost.activity
	if p.health.noConsumers.Exists() {
		visible.channels = consumers.Index{}
		visible.channelsKnown = false
	}
	return visible
}

// whyUnreachable picks the failure that tells the user most.
func (p *Poller) whyUnreachable() rabbitmq.Error {
	h := p.health
	if h.managementFailure.Kind == rabbitmq.VhostNotFound {
		if h.amqpFailure.Kind == rabbitmq.PermissionDenied {
			return h.managementFailure // AMQP gives one answer for a missing vhost and a missing permission.
		}
		if h.connected {
			return rabbitmq.VhostMismatchError(p.source.Endpoint)
		}
	}
	return cmp.Or(h.amqpFailure, h.managementFailure)
}

// observeConsumed fills in what an observation says of the consumed queues.
func (p *Poller) observeConsumed(o *Observation, w *watcher, activity activity) {
	var all []queuestats.QueueCounts
	nextPattern := 0
	for i, reference := range w.interest.Consumed {
		var names []string
		var stats queuestats.QueueCounts
		var uncounted problem.Problem
		if reference.Name != "" {
			q := p.queues[reference.Name]
			names = []string{q.name}
			// A main queue that is gone is not empty, since it is about to be declared again.
			isExtra := i > 0
			stats, uncounted = q.stats(isExtra)
			o.Leaving[q.name] = q.latest.counts.leaving
		} else {
			pattern := w.patterns[nextPattern]
			nextPattern++
			if pattern.sum.exists() {
				names = pattern.matches
				o.Matches[pattern.text] = len(names)
			}
			stats, uncounted = pattern.stats(activity.channels)
		}
		if stats.Listing != nil && activity.finishedKnown {
			stats.Finished = new(int64)
			for _, name := range names {
				*stats.Finished += activity.finished[name]
			}
		}
		all = append(all, stats)
		o.Uncounted = o.Uncounted.And(uncounted)
		o.Consumed = append(o.Consumed, names...)
	}
	o.Counts = addUp(all)
}

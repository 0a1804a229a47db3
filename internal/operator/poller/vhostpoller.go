package poller

import (
	"context"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
)

const (
	busyTotalsPeriod = time.Second
	idleTotalsPeriod = 5 * time.Second
	activityPeriod   = 2 * time.Second
	// healthPeriod is how often the broker's alarms and a user's access are checked.
	healthPeriod = 5 * time.Second
)

// Key names a WorkQueue.
type Key = types.NamespacedName

// Events are called from the pollers' goroutines, and must not block.
type Events struct {
	// Changed says that a WorkQueue's observation is not what it was. It is urgent if more messages wait.
	Changed func(key Key, urgent bool)
	// Vanished says that a queue that existed does not any more.
	Vanished func()
}

// A VhostPoller makes a vhost's listings once for all its users, as one of them.
type VhostPoller struct {
	events Events

	mu       sync.Mutex
	pollers  []*Poller
	activity activity

	// Only pollTotals uses these.
	lastTotals      totals
	recovery        recoveryGuard
	alarm           bool
	healthCheckedAt time.Time
}

// activity is what the vhost's consumers do.
type activity struct {
	// finished has the messages that each queue has had acked.
	finished      map[string]int64
	finishedKnown bool
	channels      consumers.Index
	channelsKnown bool
	failure       rabbitmq.Error
}

// NewVhostPoller does nothing until it is Run.
func NewVhostPoller(events Events) *VhostPoller { return &VhostPoller{events: events} }

// Add makes the poller of one user, which must then be Run.
func (v *VhostPoller) Add(source Source) *Poller {
	v.mu.Lock()
	defer v.mu.Unlock()
	p := &Poller{source: source, vhost: v, watchers: map[Key]*watcher{}, queues: map[string]*queue{}}
	v.pollers = append(v.pollers, p)
	return p
}

func (v *VhostPoller) remove(p *Poller) {
	v.mu.Lock()
	defer v.mu.Unlock()
	v.pollers = slices.DeleteFunc(v.pollers, func(other *Poller) bool { return other == p })
}

// Run polls until ctx ends.
func (v *VhostPoller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { repeat(ctx, v.totalsPeriod, v.pollTotals) })
	loops.Go(func() { repeat(ctx, func() time.Duration { return activityPeriod }, v.pollActivity) })
	loops.Wait()
}

// Declared says that a queue has just been created, so that it is asked about at once.
func (v *VhostPoller) Declared(name string) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.pollers {
		if q := p.queues[name]; q != nil {
			q.noProbeUntil = time.Time{}
			q.latest = listing{}
		}
	}
}

func (v *VhostPoller) totalsPeriod() time.Duration {
	if v.find((*Poller).needsFrequentTotals) != nil {
		return busyTotalsPeriod
	}
	return idleTotalsPeriod
}

// pollTotals also checks the alarms and the reader's access, so that one user needs one HTTP connection.
func (v *VhostPoller) pollTotals(ctx context.Context) {
	var requestedAt time.Time
	var rows []rabbitmq.QueueTotals
	reader, err := v.read(ctx, anyPoller, func(management Management) (err error) {
		requestedAt = time.Now()
		rows, err = management.Totals(ctx)
		return err
	})
	if reader == nil || err != nil {
		v.recovery.interrupt(time.Now())
	}
	if reader == nil {
		return
	}
	if err != nil {
		v.forEachWithAccess(func(p *Poller) { p.loseTotals(err) })
		return
	}
	v.lastTotals = newTotals(rows, requestedAt, time.Now(), v.lastTotals)
	v.recovery.hideEarlyZeros(v.lastTotals)
	v.forEachWithAccess(func(p *Poller) { p.storeTotals(v.lastTotals, rabbitmq.Error{}) })

	if time.Since(v.healthCheckedAt) >= healthPeriod {
		v.healthCheckedAt = requestedAt
		v.alarm = reader.source.Management.InAlarm(ctx)
		reader.checkAccess(ctx)
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.pollers {
		p.storeAlarm(v.alarm)
	}
}

// pollActivity notifies nobody of what it reads, since a WorkQueue with pods looks again every second.
func (v *VhostPoller) pollActivity(ctx context.Context) {
	var latest activity
	reader, err := v.read(ctx, (*Poller).needsActivity, func(management Management) (err error) {
		latest.finished, err = management.Finished(ctx)
		return err
	})
	if reader != nil && err == nil {
		latest.finishedKnown = true
		_, err = v.read(ctx, (*Poller).needsAndMayListChannels, func(management Management) error {
			channels, err := management.Channels(ctx, contract.ArgPod)
			latest.channels = consumers.NewIndex(channels)
			latest.channelsKnown = err == nil
			return err
		})
	}
	latest.failure = rabbitmq.ErrorOf(err, rabbitmq.NoStatistics)

	v.mu.Lock()
	defer v.mu.Unlock()
	if reader == nil {
		// Nothing was asked. The last failure holds for the next pods too.
		latest.failure = v.activity.failure
	}
	v.activity = latest
}

// read makes a request for the whole vhost as the first user that suits. If the broker refuses that
// user, the next one is tried at once, so that one user's trouble never reaches the others. It gives
// the poller whose answer stands for all, or nil if none is left.
func (v *VhostPoller) read(ctx context.Context, suits func(*Poller) bool, request func(Management) error) (*Poller, error) {
	for {
		reader := v.find(suits)
		if reader == nil {
			return nil, nil
		}
		err := request(reader.source.Management)
		if !rabbitmq.DependsOnCredentials(err) {
			return reader, err
		}
		if hasAccess := reader.checkAccess(ctx); hasAccess {
			// The user is not the cause, and the error would name it to the others.
			return reader, rabbitmq.ListingRefusedError(reader.source.Endpoint)
		}
	}
}

// totalsReader is the poller whose user lists the totals, or nil.
func (v *VhostPoller) totalsReader() *Poller { return v.find(anyPoller) }

func anyPoller(*Poller) bool { return true }

// find gives the first poller that has access and suits, or nil. It calls suits with the lock held.
func (v *VhostPoller) find(suits func(*Poller) bool) *Poller {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.pollers {
		if p.health.hasAccess && suits(p) {
			return p
		}
	}
	return nil
}

// forEachWithAccess calls visit with the lock held.
func (v *VhostPoller) forEachWithAccess(visit func(*Poller)) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for _, p := range v.pollers {
		if p.health.hasAccess {
			visit(p)
		}
	}
}

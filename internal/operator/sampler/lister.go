package sampler

import (
	"context"
	"slices"
	"sync"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/broker/rabbitmq"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/consumers"
	"workqueue.dev/operator/internal/problem"
)

const (
	activeListPeriod, idleListPeriod = time.Second, 5 * time.Second
	detailPeriod                     = 2 * time.Second
	healthPeriod                     = 5 * time.Second
)

// A Lister reads a vhost's listings once for all its logins, with one of them. It shows each only
// what the broker has lately said that login may see.
type Lister[Key comparable] struct {
	events Events[Key]

	mu       sync.Mutex
	samplers []*Sampler[Key]
	details  details
}

// details are read only while there are pods.
type details struct {
	counted, channelsRead bool
	finished              map[string]int64
	channels              consumers.Index
	trouble               problem.Problem
}

// NewLister does nothing until it is Run.
func NewLister[Key comparable](events Events[Key]) *Lister[Key] { return &Lister[Key]{events: events} }

// Add makes the sampler of a login, which must then be Run.
func (l *Lister[Key]) Add(login Login) *Sampler[Key] {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &Sampler[Key]{login: login, lister: l, watchers: map[Key]*watcher{}, queues: map[string]*queue[Key]{}}
	l.samplers = append(l.samplers, s)
	return s
}

func (l *Lister[Key]) remove(s *Sampler[Key]) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.samplers = slices.DeleteFunc(l.samplers, func(other *Sampler[Key]) bool { return other == s })
}

// Run polls until ctx ends.
func (l *Lister[Key]) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { l.listLoop(ctx) })
	loops.Go(func() { l.detailLoop(ctx) })
	loops.Wait()
}

// Declared says that a queue has just been made, so that it is asked about at once.
func (l *Lister[Key]) Declared(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.samplers {
		if q := s.queues[name]; q != nil {
			q.probe.notBefore, q.listed = time.Time{}, listing{}
		}
	}
}

// find gives the first admitted sampler that suits, or nil.
func (l *Lister[Key]) find(suits func(*Sampler[Key]) bool) *Sampler[Key] {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.samplers {
		if s.health.admitted && suits(s) {
			return s
		}
	}
	return nil
}

// reader is the sampler whose login reads the totals, or nil.
func (l *Lister[Key]) reader() *Sampler[Key] { return l.find(func(*Sampler[Key]) bool { return true }) }

func (l *Lister[Key]) listLoop(ctx context.Context) {
	var alarm bool
	var checkedAt time.Time
	var last totals
	pace(ctx, l.listPeriod, func() {
		reader := l.reader()
		if reader == nil {
			return
		}
		began := time.Now()
		rows, err := reader.login.Management.Totals(ctx)
		now := totalsOf(began, rows, last)
		l.mu.Lock()
		if rabbitmq.AboutTheLogin(err) {
			reader.shutOut(err) // the others go on with the next reader
		} else {
			for _, s := range l.samplers {
				if s.health.admitted {
					s.storeTotals(now, err)
				}
			}
		}
		l.mu.Unlock()
		if err != nil {
			return
		}
		if last = now; time.Since(checkedAt) >= healthPeriod {
			checkedAt, alarm = began, reader.login.Management.InAlarm(ctx)
			reader.checkAccess(ctx)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		for _, s := range l.samplers {
			s.changeHealth(func(h *health) { h.alarm = alarm && h.admitted })
		}
	})
}

// listPeriod is short while there are pods, while a count is awaited, and where only the listing can wake a pod.
func (l *Lister[Key]) listPeriod() time.Duration {
	if l.find((*Sampler[Key]).awaitsListing) != nil {
		return activeListPeriod
	}
	return idleListPeriod
}

func (s *Sampler[Key]) awaitsListing() bool {
	for _, q := range s.queues {
		if !q.listed.counts.known && !q.gone() {
			return true
		}
	}
	return s.anyWatcher(func(w *watcher) bool { return w.Active || w.Urgent && len(w.patterns) > 0 })
}

// detailLoop notifies nobody of what it reads, since a WorkQueue with pods looks again every second.
func (l *Lister[Key]) detailLoop(ctx context.Context) {
	active := func(s *Sampler[Key]) bool {
		return s.health.listed && s.anyWatcher(func(w *watcher) bool { return w.Active })
	}
	pace(ctx, func() time.Duration { return detailPeriod }, func() {
		var read details
		var err error
		if counter := l.find(active); counter != nil {
			read.finished, err = counter.login.Management.Finished(ctx)
			read.counted = err == nil
		}
		if monitor := l.find(func(s *Sampler[Key]) bool { return active(s) && !s.health.monitoring.Exists() }); monitor != nil && read.counted {
			var channels []rabbitmq.Channel
			channels, err = monitor.login.Management.Channels(ctx, contract.ArgPod)
			read.channels, read.channelsRead = consumers.NewIndex(channels), err == nil
		}
		if !rabbitmq.AboutTheLogin(err) { // that would name one login to the others
			read.trouble = problem.From(err, v1alpha1.ReasonConsumersUnknown)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil && !read.counted {
			read.trouble = l.details.trouble // it holds for the next pods too
		}
		l.details = read
	})
}

package poller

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

// A VhostPoller reads a vhost's listings once for all its logins, with one of them. It shows each only
// what the broker has lately said that login may see.
type VhostPoller struct {
	events Events

	mu      sync.Mutex
	pollers []*Poller
	details details
}

// details are read only while there are pods.
type details struct {
	counted, channelsRead bool
	finished              map[string]int64
	channels              consumers.Index
	trouble               problem.Problem
}

// NewVhostPoller does nothing until it is Run.
func NewVhostPoller(events Events) *VhostPoller { return &VhostPoller{events: events} }

// Add makes the poller of a login, which must then be Run.
func (l *VhostPoller) Add(login Login) *Poller {
	l.mu.Lock()
	defer l.mu.Unlock()
	s := &Poller{login: login, lister: l, watchers: map[Key]*watcher{}, queues: map[string]*queue{}}
	l.pollers = append(l.pollers, s)
	return s
}

func (l *VhostPoller) remove(s *Poller) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pollers = slices.DeleteFunc(l.pollers, func(other *Poller) bool { return other == s })
}

// Run polls until ctx ends.
func (l *VhostPoller) Run(ctx context.Context) {
	var loops sync.WaitGroup
	loops.Go(func() { l.listLoop(ctx) })
	loops.Go(func() { l.detailLoop(ctx) })
	loops.Wait()
}

// Declared says that a queue has just been made, so that it is asked about at once.
func (l *VhostPoller) Declared(name string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.pollers {
		if q := s.queues[name]; q != nil {
			q.probe.notBefore, q.listed = time.Time{}, listing{}
		}
	}
}

// find gives the first admitted poller that suits, or nil.
func (l *VhostPoller) find(suits func(*Poller) bool) *Poller {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, s := range l.pollers {
		if s.health.admitted && suits(s) {
			return s
		}
	}
	return nil
}

// reader is the poller whose login reads the totals, or nil.
func (l *VhostPoller) reader() *Poller { return l.find(anyPoller) }

func anyPoller(*Poller) bool { return true }

// read makes a request for the whole vhost with the first login that suits. If the broker refuses
// that login, the next one is tried at once, so that one login's trouble never reaches the others.
// It gives the poller whose answer stands for all, or nil if no login is left.
func (l *VhostPoller) read(ctx context.Context, suits func(*Poller) bool, request func(Management) error) (*Poller, error) {
	for {
		s := l.find(suits)
		if s == nil {
			return nil, nil
		}
		err := request(s.login.Management)
		if !rabbitmq.AboutTheLogin(err) {
			return s, err
		}
		if admitted := s.checkAccess(ctx); admitted {
			// The login is not the cause, and the error would name it to the others.
			return s, problem.New(v1alpha1.ReasonManagementUnreachable,
				"The management API at %s shows vhost %q, but refuses one of its listings. Check any proxy in front of it.",
				s.login.Endpoint.ManagementURL, s.login.Endpoint.Vhost)
		}
	}
}

func (l *VhostPoller) listLoop(ctx context.Context) {
	var alarm bool
	var checkedAt time.Time
	var last totals
	pace(ctx, l.listPeriod, func() {
		var began time.Time
		var rows []rabbitmq.QueueTotals
		reader, err := l.read(ctx, anyPoller, func(management Management) (err error) {
			began = time.Now()
			rows, err = management.Totals(ctx)
			return err
		})
		if reader == nil {
			return
		}
		now := totalsOf(began, rows, last)
		l.mu.Lock()
		for _, s := range l.pollers {
			if s.health.admitted {
				s.storeTotals(now, err)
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
		for _, s := range l.pollers {
			s.changeHealth(func(h *health) { h.alarm = alarm && h.admitted })
		}
	})
}

// listPeriod is short while there are pods, while a count is awaited, and where only the listing can wake a pod.
func (l *VhostPoller) listPeriod() time.Duration {
	if l.find((*Poller).awaitsListing) != nil {
		return activeListPeriod
	}
	return idleListPeriod
}

func (s *Poller) awaitsListing() bool {
	for _, q := range s.queues {
		if !q.listed.counts.known && !q.gone() {
			return true
		}
	}
	return s.anyWatcher(func(w *watcher) bool { return w.HasPods || w.Urgent && len(w.patterns) > 0 })
}

// detailLoop notifies nobody of what it reads, since a WorkQueue with pods looks again every second.
func (l *VhostPoller) detailLoop(ctx context.Context) {
	active := func(s *Poller) bool {
		return s.health.listed && s.anyWatcher(func(w *watcher) bool { return w.HasPods })
	}
	activeMonitor := func(s *Poller) bool { return active(s) && !s.health.monitoring.Exists() }
	pace(ctx, func() time.Duration { return detailPeriod }, func() {
		var read details
		counter, err := l.read(ctx, active, func(management Management) (err error) {
			read.finished, err = management.Finished(ctx)
			return err
		})
		read.counted = counter != nil && err == nil
		if read.counted {
			_, err = l.read(ctx, activeMonitor, func(management Management) error {
				channels, err := management.Channels(ctx, contract.ArgPod)
				read.channels = consumers.NewIndex(channels)
				read.channelsRead = err == nil
				return err
			})
		}
		read.trouble = problem.From(err, v1alpha1.ReasonConsumersUnknown)
		l.mu.Lock()
		defer l.mu.Unlock()
		if err == nil && !read.counted {
			read.trouble = l.details.trouble // it holds for the next pods too
		}
		l.details = read
	})
}

//go:build unix

package handler

import (
	"cmp"
	"context"
	"log/slog"
	"sync"
	"time"

	"workqueue.dev/operator/internal/broker/consume"
)

const (
	// knockEvery is short, since it adds to a pod's start.
	knockEvery = 50 * time.Millisecond
	// The wait after a job that did not start doubles from the first of these to the second.
	minBackoff, maxBackoff = 250 * time.Millisecond, 5 * time.Second
	maxRetryAfter          = time.Hour
	// recovery is how long the door must stay open for the trouble to be over, if no job ends sooner.
	recovery = 5 * time.Second
)

// A door is open while the handler takes jobs. No message is taken from a queue while it is shut.
type door struct {
	reach  func() error
	report func(trouble string)
	log    *slog.Logger

	mu sync.Mutex
	// open ends when the door shuts, and opening is closed when it next opens.
	open    context.Context
	shut    context.CancelFunc
	opening chan struct{}
	until   time.Time
	backoff time.Duration
	trouble string
}

func newDoor(reach func() error, report func(string), log *slog.Logger) *door {
	d := &door{reach: reach, report: report, log: log, opening: make(chan struct{})}
	d.open, d.shut = context.WithCancel(context.Background())
	d.shut()
	return d
}

// keep opens the door whenever it may, until ctx ends.
func (d *door) keep(ctx context.Context) {
	for ctx.Err() == nil {
		open, wait := d.tryOpening(ctx)
		if open == nil {
			consume.Sleep(ctx, wait)
			continue
		}
		if consume.Sleep(open, recovery) {
			d.taken()
		}
		<-open.Done()
	}
}

func (d *door) tryOpening(ctx context.Context) (open context.Context, wait time.Duration) {
	err := d.reach()
	d.mu.Lock()
	defer d.mu.Unlock()
	if wait := time.Until(d.until); wait > 0 {
		return nil, wait
	}
	if err != nil {
		d.backoff = 0
		d.setTrouble(err.Error())
		return nil, knockEvery
	}
	if d.backoff == 0 {
		d.setTrouble("") // being out of reach was all of it
	}
	d.open, d.shut = context.WithCancel(ctx)
	close(d.opening)
	d.opening = make(chan struct{})
	return d.open, 0
}

// turn waits until the door is open, and gives a context that ends when it shuts.
func (d *door) turn(ctx context.Context) context.Context {
	for {
		d.mu.Lock()
		open, opening := d.open, d.opening
		d.mu.Unlock()
		if open.Err() == nil {
			// As a child of open it ends before refuse returns, so that no further job is tried.
			turn, end := context.WithCancel(open)
			unlink := context.AfterFunc(ctx, end)
			context.AfterFunc(turn, func() { unlink() })
			return turn
		}
		select {
		case <-opening:
		case <-ctx.Done():
			return ctx
		}
	}
}

// refuse shuts the door. Jobs that are refused together lengthen the wait only once.
func (d *door) refuse(why notStarted) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open.Err() == nil {
		d.backoff = min(max(2*d.backoff, minBackoff), maxBackoff)
		d.shut()
	}
	if until := time.Now().Add(min(max(cmp.Or(why.wait, d.backoff), minBackoff), maxRetryAfter)); until.After(d.until) {
		d.until = until
	}
	d.setTrouble(why.Error())
}

// taken notes that the handler does take jobs.
func (d *door) taken() {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.open.Err() == nil {
		d.backoff = 0
		d.setTrouble("")
	}
}

func (d *door) setTrouble(trouble string) {
	if trouble == d.trouble {
		return
	}
	d.trouble = trouble
	d.report(trouble)
	if trouble == "" {
		d.log.Info("The handler takes jobs")
	} else {
		d.log.Warn("The handler takes no jobs", "reason", trouble)
	}
}

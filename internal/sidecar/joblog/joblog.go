// Package joblog keeps the records of a pod's latest jobs, in a fixed amount of memory.
//
// Failed jobs have a ring buffer of their own, so no number of other jobs can push one out. The log
// never waits for a reader. One that falls behind is told how many records it has missed.
package joblog

import (
	"cmp"
	"slices"
	"strings"
	"sync"
	"time"

	"workqueue.dev/operator/internal/contract"
)

const (
	// A record has at most 2 KiB of text, and usually a twentieth of that.
	maxFailures = 1024
	maxOthers   = 2048
)

// A Log is safe for concurrent use.
type Log struct {
	mu       sync.Mutex
	failures ring
	others   ring
	// nextFailure is closed by the next failure. It is nil while no reader has asked for it.
	nextFailure chan struct{}
}

// New gives an empty log, which takes memory only as it fills.
func New() *Log {
	return &Log{failures: ring{capacity: maxFailures}, others: ring{capacity: maxOthers}}
}

// Add records a job that has just ended.
func (l *Log) Add(job contract.Job) {
	if len(job.Error) > contract.MaxErrorBytes {
		// Without a copy, the rest of the text would stay in memory.
		job.Error = strings.Clone(job.Error[:contract.MaxErrorBytes])
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	ended := entry{job: job, endedAt: time.Now()}
	if job.Outcome != contract.OutcomeFailed {
		l.others.add(ended)
		return
	}
	l.failures.add(ended)
	if l.nextFailure != nil {
		close(l.nextFailure)
		l.nextFailure = nil
	}
}

// A Reader gives each record once. It is for one goroutine.
type Reader struct {
	log *Log
	// These are the numbers of the next entries to read.
	nextFailure int64
	nextOther   int64
	// missed is 1 if records from before the first read are known to be gone. Nothing says how many.
	missed int64
}

// NewReader begins with the jobs that ended after the given time.
func (l *Log) NewReader(since time.Time) *Reader {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := &Reader{log: l, nextFailure: l.failures.firstAfter(since), nextOther: l.others.firstAfter(since)}
	if l.failures.lastDroppedAt.After(since) || l.others.lastDroppedAt.After(since) {
		r.missed = 1
	}
	return r
}

// Read gives the new records, oldest first, and at least how many more were dropped before they were read.
func (r *Reader) Read() (records []contract.JobRecord, dropped int64) {
	r.log.mu.Lock()
	now := time.Now()
	failures := r.log.failures.from(r.nextFailure, now)
	others := r.log.others.from(r.nextOther, now)
	added := r.log.failures.added - r.nextFailure + r.log.others.added - r.nextOther
	r.nextFailure = r.log.failures.added
	r.nextOther = r.log.others.added
	r.log.mu.Unlock()

	records = append(others, failures...)
	slices.SortStableFunc(records, func(a, b contract.JobRecord) int { return cmp.Compare(b.Age, a.Age) })
	dropped = r.missed + added - int64(len(records))
	r.missed = 0
	return records, dropped
}

// ReadFailures gives only the new failures, and how many failures came before them. The channel is
// closed when there are more.
func (r *Reader) ReadFailures() (records []contract.JobRecord, first int64, more <-chan struct{}) {
	l := r.log
	l.mu.Lock()
	defer l.mu.Unlock()
	records = l.failures.from(r.nextFailure, time.Now())
	r.nextFailure = l.failures.added
	if l.nextFailure == nil {
		l.nextFailure = make(chan struct{})
	}
	return records, l.failures.added - int64(len(records)), l.nextFailure
}

type entry struct {
	job     contract.Job
	endedAt time.Time
}

// A ring has the latest entries. They are numbered from 0, in the order in which they were added.
type ring struct {
	capacity int64
	entries  []entry
	added    int64
	// lastDroppedAt is when the job ended whose entry was last overwritten.
	lastDroppedAt time.Time
}

func (r *ring) add(e entry) {
	if r.added < r.capacity {
		r.entries = append(r.entries, e)
	} else {
		oldest := r.at(r.added)
		r.lastDroppedAt = oldest.endedAt
		*oldest = e
	}
	r.added++
}

func (r *ring) at(number int64) *entry { return &r.entries[number%r.capacity] }

func (r *ring) oldest() int64 { return r.added - int64(len(r.entries)) }

func (r *ring) firstAfter(since time.Time) int64 {
	number := r.added
	for number > r.oldest() && r.at(number-1).endedAt.After(since) {
		number--
	}
	return number
}

// from copies the entries from this number on, as far as they are still there.
func (r *ring) from(first int64, now time.Time) []contract.JobRecord {
	first = max(first, r.oldest())
	records := make([]contract.JobRecord, 0, r.added-first)
	for number := first; number < r.added; number++ {
		e := r.at(number)
		records = append(records, contract.JobRecord{Job: e.job, Age: now.Sub(e.endedAt)})
	}
	return records
}

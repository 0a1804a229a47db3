package flowcontrol

import (
	"time"

	"workqueue.dev/operator/internal/sidecar/gate"
)

// reshareIntervalPerConsumer spaces the new shares that deliveries call for, so that thousands of
// consumers do not make each message expensive.
const reshareIntervalPerConsumer = 100 * time.Microsecond

// shares divides the pod's concurrency among the consumers where the settings state no prefetch. Package
// gate decides. This tells it what the consumers do, and has it asked again when the answer may have changed.
type shares struct {
	pod        *Pod
	priorities gate.Priorities
	// configuredFor are the settings that the priorities have.
	configuredFor *Settings

	// The shares were last worked out at sharedAt, and are reviewed at nextReview, or sooner if they are stale.
	stale                bool
	sharedAt, nextReview time.Duration
	// holdsBackSlowJobs is whether the slots that are free are kept for urgent queues.
	holdsBackSlowJobs bool
}

// reshareSoon is for a change that can wait for a few more.
func (s *shares) reshareSoon() {
	s.stale = true
	s.pod.allocator.runAgainAt(s.sharedAt + time.Duration(len(s.pod.consumers))*reshareIntervalPerConsumer)
}

// delivered is called when a consumer has been given a message, after which it may want a larger share.
func (s *shares) delivered(c *consumer) {
	if !c.sharesConcurrency() {
		return
	}
	now := s.pod.now
	wantsMore := c.claim.Holds(c.active())
	c.claim.Served(now)
	if queue := c.claim.Queue; queue != nil {
		wantsMore = wantsMore || queue.IsSlow() || queue.IsQuiet(now)
		queue.Runs(c.work.running(), now)
	}
	if wantsMore {
		s.reshareSoon()
	}
}

// jobEnded is called once the job is no longer counted, and before its settlement renews any credit.
func (s *shares) jobEnded(d *delivery, took time.Duration) {
	queue := s.priorities.Queue(d.work.key())
	if queue == nil {
		return
	}
	now := s.pod.now
	queue.Runs(d.work.running(), now)
	jobTimeHasChanged := d.verdict == acked && queue.Finished(took, now)
	if queue.IsSlow() || jobTimeHasChanged {
		s.pod.allocator.invalidateShares()
	} else if s.holdsBackSlowJobs {
		s.reshareSoon() // its queue may now be empty
	}
}

// update is the first step of each run of the allocator.
func (s *shares) update() {
	p := s.pod
	var consumers []*consumer
	reviewIsDue := p.now >= s.nextReview
	needsAnotherReview := !reviewIsDue
	for _, c := range p.consumers {
		if !c.sharesConcurrency() {
			continue
		}
		consumers = append(consumers, c)
		if reviewIsDue && c.claim.Review(c.active()) {
			needsAnotherReview = true
		}
	}
	if reviewIsDue {
		s.nextReview = p.now + gate.Window
	}
	if s.stale || reviewIsDue || s.priorities.HasSlowQueue() {
		s.spread(consumers)
	}

	hasSlowQueue := s.priorities.HasSlowQueue()
	if hasSlowQueue || (needsAnotherReview && len(consumers) > 1) {
		p.allocator.runAgainAt(s.nextReview)
	}
}

func (s *shares) spread(consumers []*consumer) {
	p := s.pod
	// A pod is new until its worker first consumes, however long that takes.
	if s.configuredFor != p.settings && len(consumers) > 0 {
		s.priorities.Configure(p.settings.targets(), p.now)
		s.configuredFor = p.settings
	}
	for _, work := range p.queues {
		if queue := s.priorities.Queue(work.key()); queue != nil {
			queue.Runs(work.running(), p.now)
		}
	}
	claims := make([]*gate.Claim, len(consumers))
	for i, c := range consumers {
		claims[i] = &c.claim
		c.claim.Queue = s.priorities.Queue(c.work.key())
		if c.claim.Queue != nil {
			s.observe(c)
		}
	}
	s.holdsBackSlowJobs = s.priorities.Spread(int(p.settings.Concurrency), claims, p.now)
	s.stale = false
	s.sharedAt = p.now
}

// observe brings a consumer's claim up to date. Credit that goes unused is the only sign of an empty queue.
func (s *shares) observe(c *consumer) {
	sentCredit := 0
	for _, u := range c.upstreams {
		sent := u.credit - u.unsentCredit
		sentCredit = min(sentCredit+sent, gate.Unlimited)
		if sent > 0 && u.creditUnusedFor(maxDeliveryTime) {
			c.claim.FoundEmpty(s.pod.now)
		}
	}
	c.claim.Held = c.active()
	c.claim.Credit = max(sentCredit-c.unusedExtraRoom(), 0)
}

// watchCredit has the allocator run when credit will have gone unused, since a slow queue may wait for that.
func (s *shares) watchCredit() {
	if !s.holdsBackSlowJobs {
		return
	}
	a := &s.pod.allocator
	for u := range a.openWorkUpstreams {
		switch {
		case u.unsentCredit > 0:
			a.runAgainAt(s.pod.now + maxDeliveryTime)
		case u.credit > 0 && u.started && !u.creditUnusedFor(maxDeliveryTime):
			a.runAgainAt(u.creditSentAt + maxDeliveryTime)
		}
	}
}

// keptSlots are free, and yet take no job of a slow queue.
func (s *shares) keptSlots() int {
	if !s.holdsBackSlowJobs {
		return 0
	}
	return max(int(s.pod.settings.Concurrency)-s.pod.jobs.active, 0)
}

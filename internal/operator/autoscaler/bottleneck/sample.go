package bottleneck

import (
	"math"
	"time"
)

// A sample is what the pods did over a stretch of time.
type sample struct {
	duration time.Duration
	// slotSeconds is what the pods had to offer, including those that were draining.
	slotSeconds float64
	// queues are in the order of Reading.Queues.
	queues []tally
}

// A tally adds up the jobs of one queue.
type tally struct {
	jobs    float64
	seconds float64
	// Jobs are reported in batches, with only their total time. These sums over the batches give the
	// variance of a single job's time all the same.
	secondsSquared   float64
	secondsTimesJobs float64
	jobsSquared      float64
}

func (s *sample) add(r *Reading, elapsed time.Duration) {
	if s.queues == nil {
		s.queues = make([]tally, len(r.Queues))
	}
	s.duration += elapsed
	s.slotSeconds += float64(r.Slots) * elapsed.Seconds()
	for i, queue := range r.Queues {
		s.queues[i] = s.queues[i].plus(tally{
			jobs:             queue.Timed,
			seconds:          queue.TimedSeconds,
			secondsSquared:   queue.TimedSeconds * queue.TimedSeconds,
			secondsTimesJobs: queue.TimedSeconds * queue.Timed,
			jobsSquared:      queue.Timed * queue.Timed,
		})
	}
}

func (t tally) plus(more tally) tally {
	t.jobs += more.jobs
	t.seconds += more.seconds
	t.secondsSquared += more.secondsSquared
	t.secondsTimesJobs += more.secondsTimesJobs
	t.jobsSquared += more.jobsSquared
	return t
}

func (s *sample) plus(more *sample) sample {
	sum := sample{duration: s.duration + more.duration, slotSeconds: s.slotSeconds + more.slotSeconds}
	for i := range s.queues {
		sum.queues = append(sum.queues, s.queues[i].plus(more.queues[i]))
	}
	return sum
}

// busiestQueue is the one whose jobs took most of the pods' time.
func (s *sample) busiestQueue() int {
	busiest := 0
	for i := range s.queues {
		if s.queues[i].seconds > s.queues[busiest].seconds {
			busiest = i
		}
	}
	return busiest
}

// A measurement is how much of a slot's time the jobs of one queue took, with so many slots. It is of a single
// queue because the mix of queues changes with the number of pods, and the mean of all jobs with it.
type measurement struct {
	queue    int
	duration time.Duration
	jobs     float64
	// slots is their mean number, for all queues.
	slots      float64
	jobSeconds float64
	// spread is the standard deviation of a job's time, divided by the mean.
	spread float64
}

// measure returns the zero value until a job of the queue has been timed.
func (s *sample) measure(queue int) measurement {
	if s.slotSeconds == 0 || s.queues[queue].seconds == 0 {
		return measurement{}
	}
	t := &s.queues[queue]
	mean := t.seconds / t.jobs
	variance := (t.secondsSquared - 2*mean*t.secondsTimesJobs + mean*mean*t.jobsSquared) / t.jobs
	spread := math.Sqrt(max(variance, 0)) / mean

	var allSeconds float64
	for i := range s.queues {
		allSeconds += s.queues[i].seconds
	}
	slotSeconds := s.slotSeconds * t.seconds / allSeconds

	// The count of jobs decides, since their reported times leave out the gaps between them and the long
	// jobs that have yet to end. But jobs of much the same length end in waves, so their count can be
	// one wave off either way. Within that margin their mean time is the better measure.
	wave := t.seconds / s.duration.Seconds() * max(1-2*spread, 0)
	shortest := slotSeconds / (t.jobs + wave)
	longest := slotSeconds / max(t.jobs-wave, 1)
	return measurement{
		queue:      queue,
		duration:   s.duration,
		jobs:       t.jobs,
		slots:      s.slotSeconds / s.duration.Seconds(),
		jobSeconds: min(max(mean, shortest), longest),
		spread:     spread,
	}
}

// covers tells whether the measurement has so many jobs, and has lasted long enough to have seen whole ones.
func (m measurement) covers(jobs float64, period time.Duration) bool {
	return m.jobs >= jobs && m.duration >= period && m.duration.Seconds() >= sampleJobTimes*m.jobSeconds
}

// throughput is in jobs a second, as if all slots worked on this queue.
func (m measurement) throughput() float64 { return m.slots / m.jobSeconds }

// noise is the relative standard error of the throughput. Jobs that queue for one resource take much the
// same time even while its speed varies, so their spread is never taken to be below that of random events.
func (m measurement) noise() float64 { return max(m.spread, 1) / math.Sqrt(m.jobs) }

func duration(seconds float64) time.Duration { return time.Duration(seconds * float64(time.Second)) }

// pooledWith improves the measurement with one that had the same throughput, whatever its number of pods.
func (m measurement) pooledWith(other measurement) measurement {
	throughput := (m.throughput()*m.jobs + other.throughput()*other.jobs) / (m.jobs + other.jobs)
	m.jobSeconds = m.slots / throughput
	m.jobs += other.jobs
	m.duration = max(m.duration, other.duration)
	return m
}

// A comparison is between more pods and fewer. Its fields are natural logarithms of ratios, so 0.05 is about 5%.
type comparison struct {
	// gain is how much more got done with more pods, and ideal what that would be if jobs did not slow each other.
	gain  float64
	ideal float64
	noise float64
}

func compare(more, fewer measurement) comparison {
	return comparison{
		gain:  math.Log(more.throughput() / fewer.throughput()),
		ideal: math.Log(more.slots / fewer.slots),
		noise: math.Hypot(more.noise(), fewer.noise()),
	}
}

// gainIsBeyond tells whether the gain is worth having, even if it is too high by so many standard errors.
func (c comparison) gainIsBeyond(errors float64) bool { return c.gain > negligibleGain+errors*c.noise }

// morePodsHelp tells whether there is a gain beyond doubt.
func (c comparison) morePodsHelp() bool { return c.gainIsBeyond(2.5) }

// isNearerIdeal tells whether the gain is more than half of the ideal.
func (c comparison) isNearerIdeal() bool { return c.gain > c.ideal/2 }

// mayBeNothing tells whether the gain is small, and within the noise.
func (c comparison) mayBeNothing() bool { return !c.gainIsBeyond(0.5) && c.gain < c.ideal/3 }

// isShortOfIdeal tells whether the gain is below the ideal by so many standard errors.
func (c comparison) isShortOfIdeal(errors float64) bool { return c.ideal-c.gain > errors*c.noise }

// morePodsAreUseless tells whether the gain is about nothing, and chance does not explain how far that is from the ideal.
func (c comparison) morePodsAreUseless() bool {
	return !c.gainIsBeyond(0.25) && c.isShortOfIdeal(2.5)
}

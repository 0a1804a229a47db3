package flowcontrol

import (
	"testing"
	"time"
)

// The worker runs jobs of 1 to 5 s, 3 s on average, and takes the oldest or the newest in its buffer.
func TestJobTimesLeaveOutTheWaitInTheWorkersBuffer(t *testing.T) {
	const concurrency, prefetch, jobs = 3, 10, 500
	for _, newestFirst := range []bool{false, true} {
		s, now, total := slots{size: concurrency}, time.Duration(0), time.Duration(0)
		var buffer []*delivery
		ends := map[*delivery]time.Duration{}
		for started, done := 0, 0; done < jobs; now += time.Second {
			for d, end := range ends {
				if end == now {
					took, _ := s.leave(d, now)
					total, done = total+took, done+1
					delete(ends, d)
				}
			}
			for len(buffer)+len(ends) < prefetch {
				buffer = append(buffer, &delivery{})
				s.enter(buffer[len(buffer)-1], now)
			}
			for ; len(ends) < concurrency; started++ {
				d := buffer[0]
				if newestFirst && started%4 > 0 {
					d = buffer[len(buffer)-1]
				}
				remove(&buffer, d)
				ends[d] = now + time.Duration(1+started%5)*time.Second
			}
		}
		if mean := total.Seconds() / jobs; mean < 2.9 || mean > 3.1 {
			t.Errorf("newest first: %t; a job takes %.2f s", newestFirst, mean)
		}
	}
}

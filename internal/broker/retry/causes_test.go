package retry

import (
	"context"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"workqueue.dev/operator/internal/amqp/client"
	"workqueue.dev/operator/internal/amqp/origin"
	"workqueue.dev/operator/internal/broker/failure"
)

// lateCauses has a record for every message from a certain time on.
type lateCauses struct {
	from     time.Time
	expected bool
}

const recordTimeout = 2 * time.Second

func (c lateCauses) Expect() time.Duration {
	if c.expected {
		return recordTimeout
	}
	return 0
}

func (c lateCauses) Take(string, failure.Message, bool) *Match {
	if time.Now().Before(c.from) {
		return nil
	}
	return &Match{}
}

func TestHowLongAThousandFailuresWaitForTheirRecords(t *testing.T) {
	const never = time.Hour
	for name, c := range map[string]struct {
		reason    failure.Reason
		recordsIn time.Duration
		expected  bool
		waits     time.Duration
		matched   bool
	}{
		"records are there":    {reason: failure.Rejected, expected: true, matched: true},
		"records come late":    {reason: failure.Rejected, recordsIn: time.Second, expected: true, waits: time.Second + longestPause, matched: true},
		"records never come":   {reason: failure.Rejected, recordsIn: never, expected: true, waits: recordTimeout + longestPause},
		"there is no sidecar":  {reason: failure.Rejected, recordsIn: never},
		"the messages expired": {reason: failure.Expired, recordsIn: never, expected: true},
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			m := &matcher{causes: lateCauses{from: began.Add(c.recordsIn), expected: c.expected}}
			for behind := 999; behind >= 0; behind-- {
				matches, err := m.match(t.Context(), []failure.Message{failure.ReadNew(died(c.reason, nil))}, func() int { return behind })
				if matched := !slices.Contains(matches, nil); err != nil || matched != c.matched {
					t.Fatalf("%s: matched is %t (%v)", name, matched, err)
				}
			}
			if waited := time.Since(began); waited > c.waits {
				t.Errorf("%s: they waited %s, want at most %s", name, waited, c.waits)
			}
		})
	}
}

func TestAMessageIsLeftForTheNextMoverIfTheWaitForItsRecordIsCutShort(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithTimeout(t.Context(), recordTimeout/4)
		defer stop()
		m := &matcher{causes: lateCauses{from: time.Now().Add(recordTimeout / 2), expected: true}}
		matches, err := m.match(ctx, []failure.Message{failure.ReadNew(died(failure.Rejected, nil))}, func() int { return 0 })
		if err == nil {
			t.Errorf("it would be moved with %v", matches)
		}
	})
}

func TestTheRecordDecidesWhetherAFailureIsRetriedAndTravelsWithIt(t *testing.T) {
	cause := failure.Cause{Error: "HTTP 500", Pod: "a", StartedAt: time.Unix(100, 0), Duration: 1500 * time.Millisecond}
	for _, c := range []struct {
		match Match
		queue string
	}{
		{Match{Reason: failure.Rejected}, "short"},
		{Match{Reason: failure.Crashed}, "short"},
		{Match{Reason: failure.Requeued}, "short"},
		{Match{Reason: failure.Timeout}, "short"},
		{Match{Reason: failure.DeliveryLimit}, "dead"},
		{Match{Reason: failure.Rejected, Permanent: true}, "dead"},
	} {
		c.match.Cause = cause
		planned := planMove(twoDelays, 0, failure.ReadNew(died(failure.Rejected, nil)), &c.match)
		moved := failure.Read(&client.Delivery{Message: planned.copy.Message})
		if planned.copy.Queue != c.queue || moved.Failure.Reason != c.match.Reason || moved.Failure.Cause != cause {
			t.Errorf("%+v went to %s with %+v", c.match, planned.copy.Queue, moved.Failure)
		}
		redriven := failure.Read(&client.Delivery{Message: moved.CopyForFirstAttempt()})
		if redriven.Failure.Reason != failure.Unknown || redriven.Failure.Cause != (failure.Cause{}) {
			t.Errorf("a redrive leaves %+v", redriven.Failure)
		}
	}
}

func TestAnEarlierAttemptsCauseIsNotPassedOffAsTheLatest(t *testing.T) {
	d := died(failure.Rejected, int32(2))
	d.Headers[origin.HeaderReason] = "crashed"
	d.Headers[origin.HeaderError] = "of the first attempt"
	headers := planMove(twoDelays, 0, failure.ReadNew(d), nil).copy.Message.Headers
	if headers[origin.HeaderReason] != "rejected" || headers[origin.HeaderError] != nil {
		t.Errorf("got %v", headers)
	}
}

func TestACauseIsLeftOutWhereItCouldCostARetry(t *testing.T) {
	const frameSize = 8 << 10
	d := died(failure.Rejected, nil)
	d.Weight = frameSize - retryHeaderBytes
	planned := planMove(twoDelays, frameSize, failure.ReadNew(d), &Match{Reason: failure.Timeout, Cause: failure.Cause{Error: "long"}})
	if headers := planned.copy.Message.Headers; planned.destination != Retry || headers[origin.HeaderError] != nil {
		t.Errorf("it went to %s with %v", planned.destination, headers)
	}
}

package autoscaler

import (
	"testing"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/autoscaler/config"
	"workqueue.dev/operator/internal/operator/autoscaler/metrics"
	"workqueue.dev/operator/internal/operator/queuestats"
)

func consumers(n int64) func(*queuestats.Counts) {
	return func(c *queuestats.Counts) { c.Probe.Consumers = n }
}

func (s *scene) startingIn(took time.Duration) *scene {
	status := s.status()
	status.PodStartDuration = v1alpha1.Duration(took.String())
	s.scaler = New(&status, start.Add(-time.Hour))
	return s
}

func TestEachConditionOfADecisionCounts(t *testing.T) {
	spoiled := func(spoil func(*queuestats.Counts)) func(*scene) { return func(s *scene) { s.spoil = spoil } }
	starting := func(s *scene) {
		s.deployment.Replicas, s.deployment.Pods = s.deployment.Replicas+1, append(s.deployment.Pods, podFacts{Name: "new", Known: true, Protected: true})
	}
	justEmptied := func(s *scene) { s.backlogAt = s.now.Add(-time.Second) }
	anticipating := func(s *scene) {
		s.policy.Lookback = time.Hour
		s.suppose = func(snapshot *metrics.Snapshot) { snapshot.Forecast.Active = true }
	}
	wide := func(s *scene) { s.policy.Concurrency, s.policy.Prefetch, s.policy.DrainTimeout = 8, 8, time.Hour }
	limited := func(s *scene) { s.policy.Rate = 2 }
	for name, c := range map[string]struct {
		*scene
		pods  int32
		words string
	}{
		"the last pod stays":                 {newScene(0, 0).with(justActive), 1, "there was work within 30s"},
		"nothing waits":                      {newScene(0, 1).byWait(time.Second), 1, "0 waiting and 1 running: 1 pod"},
		"a start takes part of the target":   {newScene(8).byWait(time.Second).startingIn(3 * time.Second), 5, "target 2s less 400ms for starts"},
		"a hopeless start takes none":        {newScene(8).byWait(time.Second).startingIn(7 * time.Second), 4, "target 2s, no new"},
		"a pod for each job":                 {newScene(8).byWait(time.Second).startingIn(7 * time.Second).with(func(s *scene) { s.policy.JobsPerPod = 7 }), 8, "1s a job and 1s for a new pod"},
		"a pod that would come too late":     {newScene(16, 1, 1).byWait(time.Second).startingIn(10 * time.Second), 2, "more would start after the backlog has gone"},
		"two that would come in time":        {newScene(20, 1, 1).byWait(time.Second).startingIn(10 * time.Second), 4, "more would start after"},
		"fewer consumers than ready pods":    {newScene(5, 1, 0, 0).byWait(0).with(spoiled(consumers(1))), 6, "5 waiting and 1 running"},
		"consumers on pods that are unready": {newScene(5).byWait(0).with(starting).with(spoiled(consumers(1))), 6, "5 waiting and 1 running"},
		"pods that poll":                     {newScene(5, 1, 0).byWait(0).with(spoiled(consumers(0))), 6, "5 waiting and 1 running"},
		"a stale count, and a starting pod":  {newScene(5, 1).byWait(0).reporting().with(starting).with(func(s *scene) { s.unacked = 9 }), 6, "5 waiting and 1 running"},
		"one slot each, so busy pods stay":   {newScene(0, 1, 1).byWait(time.Second).reporting().with(func(s *scene) { s.policy.MessagesPerPod, s.policy.DrainTimeout = 9, time.Hour }), 2, "hold work stay"},
		"only busy pods may drain": {newScene(0, 1, 0, 0).byWait(time.Second).reporting().with(wide).
			tell(0, func(_ *contract.Report, q *contract.QueueReport) { q.Deferred = 1 }), 1, "hold work stay"},
		"a backlog has just gone":        {newScene(0, 0, 0).byWait(time.Second).reporting().with(justEmptied), 2, "newer unacked count"},
		"and standing pods take over":    {newScene(0, 0, 0).byWait(time.Second).reporting().with(justEmptied).with(anticipating), 0, ""},
		"but not from a silent pod":      {newScene(0, 0, 0).byWait(time.Second).reporting(0).with(justEmptied).with(anticipating), 2, "newer unacked count"},
		"nor on a queue with no leader":  {newScene(0, 0, 0).byWait(time.Second).reporting().with(justEmptied).with(anticipating).with(spoiled(consumers(0))), 2, "newer unacked count"},
		"nor under a rate limit":         {newScene(0, 0, 0).byWait(time.Second).reporting().with(justEmptied).with(limited), 2, "newer unacked count"},
		"a long job on no known pod":     {newScene(0, 0, 0).byWait(config.CounterPeriod).with(func(s *scene) { s.unacked = 1 }), 2, "yet to show"},
		"auto-ack without a job time":    {newScene(0, 0, 0).byWait(0).protected().with(autoAcking), 2, "auto-acked"},
		"auto-ack, by the message":       {newScene(0, 0, 0).byWait(time.Second).protected().with(autoAcking).with(func(s *scene) { s.policy.MessagesPerPod = 1 }), 2, "auto-acked"},
		"a report that misses a message": {newScene(0, 0, 0).reporting().with(func(s *scene) { s.deployment.Pods[0].Unacked, s.unacked = 1, 1 }), 1, "1 unacked"},
		"a report that cannot be true": {newScene(0, 1).protected().with(func(s *scene) {
			s.deployment.Pods[0].receive(t, contract.Report{Run: "1", Queues: []contract.QueueReport{{Consumers: 1, Held: 1 << 40}}})
		}), 1, "0 waiting and 1 unacked"},
	} {
		t.Run(name, func(t *testing.T) { c.says(t, c.pods, c.words) })
	}
}

func justActive(s *scene) {
	s.suppose = func(snapshot *metrics.Snapshot) { snapshot.History.ActiveAt = snapshot.Now }
}

func autoAcking(s *scene) {
	s.policy.AutoAck = true
	s.finished = new(int64)
	justActive(s)
}

func uncountedForAnHour(s *scene) {
	s.spoil = noCounts
	s.decide()
	s.after(time.Hour)
}

func TestUnderARateLimitPodsGrowWithTheAgeOfTheFirstJob(t *testing.T) {
	for _, s := range []*scene{newScene(500, 1).reporting(), newScene(500, 1)} {
		s.policy.Rate = 1
		s.byWait(0).says(t, 1, "rate limit")
		if d := s.work(0, 11*time.Second); d.Replicas < 12 || d.Replicas > 16 {
			t.Errorf("after 10 s: %q", d.Reason)
		}
	}
}

func TestTheLoadKeepsItsPodsOnlyWhileThereIsWork(t *testing.T) {
	s := newScene(0, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1).byWait(time.Hour).reporting()
	s.policy.ScaleDownDelay = 20 * time.Second
	s.work(0, time.Minute)
	s.holding(make([]int64, 10)...).reporting().work(0, 3*time.Second)
	s.says(t, 10, "load 9.0, and 1.5 spare")
	s.after(10*time.Second).says(t, 7, "load")
	s.after(7*time.Second).says(t, 0, "")
}

func TestTheNextDecisionIsDueWhenSomethingMustBeTimed(t *testing.T) {
	atMinimum := func(s *scene) { s.policy.Min = s.deployment.Replicas }
	for name, c := range map[string]struct {
		*scene
		again time.Duration
	}{
		"at rest":           {newScene(0, 0).with(atMinimum), 0},
		"a surplus pod":     {newScene(0, 0), time.Second},
		"a job":             {newScene(0, 1).with(atMinimum), time.Second},
		"a message":         {newScene(1, 0).with(atMinimum), time.Second},
		"no counts, so far": {newScene(0).with(func(s *scene) { s.spoil = noCounts }), time.Second},
		"none for long":     {newScene(0).with(uncountedForAnHour), 0},
		"and a pod":         {newScene(0, 0).with(atMinimum).with(uncountedForAnHour), time.Second},
		"before a schedule": {newScene(0, 0).with(func(s *scene) { s.policy.Schedules = []v1alpha1.Schedule{{Cron: "@yearly", Duration: "1m"}} }), time.Second},
	} {
		if d := c.decide(); d.Again != c.again {
			t.Errorf("%s: again after %s, want %s", name, d.Again, c.again)
		}
	}
}

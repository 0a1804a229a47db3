package rollout

import (
	"fmt"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// failuresPerRound is also the most jobs that the canaries run at once. A revision that fails every job
	// is halted in three rounds, or in a few more where the old one fails some too.
	failuresPerRound = 4
	// worseRoundsToHalt are more than the beginning and the end of one outage can bring about.
	worseRoundsToHalt = 3
	// failuresToHalt are more than one poison message can cause, once its requeues and retries are left out.
	failuresToHalt = 4
	// chanceToHalt is far below the 1 in 1,000 good releases that may be halted, because the evidence is
	// looked at after every round, and because real failures come in clusters.
	chanceToHalt = 1e-5
	// jobsToPass let through about 1 in 100 revisions that fail half of their jobs, and none that fails all.
	jobsToPass = 10
	// mostJobs end the judging of a revision that is neither as good as the old one nor clearly worse.
	mostJobs = 200
	// shareOfAnOutage is the share of failed jobs from which a revision is never called Passed, even if the old
	// pods fail as often. It is no higher because a worker that acks each message and then crashes counts one
	// success and one failure for each.
	shareOfAnOutage = 0.5

	// stalledJobTimes is how many of their usual jobs the old pods must have had time for, before they seem to hang.
	stalledJobTimes = 2
	// idleTimeout is how long a rollout waits for a message.
	idleTimeout = 10 * time.Second
	// reportsTimeout is how long no pod may report, as after a restart of the operator.
	reportsTimeout = 30 * time.Second
	// replacementTimeout is how long there may be no old pod once there has been one. The pod that
	// replaces an evicted or used-up one appears a moment after that has gone.
	replacementTimeout = 30 * time.Second
	// earlyAckTime is less than a job takes that does anything.
	earlyAckTime = time.Millisecond
)

// A ruling is a verdict with the message that explains it, in whole sentences.
type ruling struct {
	verdict v1alpha1.Verdict
	message string
}

func rule(verdict v1alpha1.Verdict, format string, args ...any) ruling {
	return ruling{verdict: verdict, message: fmt.Sprintf(format, args...)}
}

// evidence is what the rounds have shown so far.
type evidence struct {
	// inherited are the canaries' jobs from before a restart of the operator. The status does not say how the
	// old pods did at the time, or on how many messages, so these can hold a rollout but never halt it.
	inherited outcomes
	// ended is all the canaries' jobs since.
	ended pods.Jobs
	// compared are those of them that belong to a finished round, and old is the sum of those rounds' samples.
	compared    outcomes
	old         outcomes
	worseRounds int
	// oldSuccesses are the jobs that the old pods have done since the first failure of a canary. If that
	// failure is inherited, their latest jobs stand in.
	oldSuccesses int64
	// crashLoop is the last Failing of a canary that kept crashing, which has the exit code, or "".
	crashLoop string
	// sample is nil while no failure awaits one.
	sample *sample
}

// onlyGaveBack is true while the canaries have requeued all their messages, or a handler has said "not now".
// A service that is warming up does that too, and no message is the worse for it.
func (e *evidence) onlyGaveBack() bool {
	hasOtherOutcome := e.ended.Done > 0 || e.ended.Crashed > 0 || e.ended.Failed > e.ended.Requeued
	return e.ended.Requeued > 0 && !hasOtherOutcome
}

// total is all of the revision's jobs, with those from before a restart of the operator. Status messages quote it.
func (e *evidence) total() outcomes { return outcomesOf(e.ended).plus(e.inherited) }

// onlyOldPodsSucceed is true if the canaries have failed several attempts and done no job, while the old pods got on.
func (e *evidence) onlyOldPodsSucceed() bool {
	total := e.total()
	failedSeveral := float64(failedAttempts(e.ended))+e.inherited.failed >= failuresToHalt
	return total.failed == total.jobs && failedSeveral && e.oldSuccesses >= smallestSample
}

// A judge compares the canaries of one revision with the old pods.
type judge struct {
	evidence
	template   string
	allowances allowances

	// waitingSince is when a canary first asked for work, and is zero until then.
	waitingSince time.Time
	// jobEndedAt is when a job of either revision last did, or else when the judging began.
	jobEndedAt time.Time
	// oldPodsAreBusy is true while one of them runs a job.
	oldPodsAreBusy bool
	// oldPodSeenAt is when there last was an old pod, and is zero if none is to be expected.
	oldPodSeenAt time.Time
	// Each of these is zero while it does not apply.
	idleSince   time.Time
	silentSince time.Time
}

// newJudge takes over the latest jobs of the new revision and of the old ones.
func newJudge(template string, inherited, old outcomes) *judge {
	j := &judge{template: template, allowances: allowances{}}
	j.inherited = inherited.rounded()
	if j.inherited.failed > 0 {
		j.oldSuccesses = int64(old.jobs - old.failed)
	}
	return j
}

// observe takes the live pods of the new revision and of those that it replaces.
func (j *judge) observe(canaries, old pods.List, in Input) ruling {
	workers, now := in.WorkQueue.Spec.Workers, in.Now
	j.count(canaries, old, now)
	j.updateTimers(canaries, old, in)

	if why := j.whyUnsupported(canaries, old, now); why != "" {
		return rule(v1alpha1.VerdictUnsupported, "%s", why)
	}
	maxWait := workers.RolloutGuard.MaxWait.Or(v1alpha1.DefaultRolloutMaxWait)
	mayBeWarmingUp := j.onlyGaveBack() && !pods.Lasted(j.waitingSince, maxWait/2, now)
	if found := j.weigh(canaries, in.retries()); found.verdict != "" && !mayBeWarmingUp {
		return found
	}
	evidenceTimeout := j.evidenceTimeout(maxWait, workers.EffectiveDrainTimeout())
	if why := j.whyNoComparison(old, now); why != "" && !j.hasFailedARound() {
		return rule(v1alpha1.VerdictUnjudged, "%s", why)
	}
	if why := j.whyStopWaiting(maxWait, evidenceTimeout, now); why != "" {
		if workers.Paused {
			// Those who pause for a release expect it to be complete before they unpause.
			return j.ruleForPause()
		}
		return rule(v1alpha1.VerdictUnjudged, "%s", why)
	}

	extraRounds := j.extraRounds(old, maxWait, now)
	j.allowances.grant(canaries, j.failuresLeft(extraRounds))
	if workers.Paused {
		return rule(v1alpha1.VerdictJudging, "The workers are paused. Unless they are unpaused in time, it goes on unjudged.")
	}
	if j.waitingSince.IsZero() {
		return rule(v1alpha1.VerdictJudging, "Its pods have not asked for work yet.")
	}
	if j.lacksMessages(now) {
		return rule(v1alpha1.VerdictJudging,
			"All its jobs have failed, but they are too few to halt it. It waits for more messages, and goes on if no job ends for %s.", evidenceTimeout)
	}
	if extraRounds > 0 {
		return rule(v1alpha1.VerdictJudging,
			"Some of its jobs have failed, and the old pods end no job to compare it with, so it tries a few more now and then. "+
				"To let it through, annotate the WorkQueue with %s=%s.", v1alpha1.AcceptTemplateAnnotation, j.template)
	}
	if j.total().isWorseThan(j.old) {
		return rule(v1alpha1.VerdictJudging,
			"Some of its jobs have failed. Its pods are not ready until more jobs of both revisions show whether it is the worse one.")
	}
	return rule(v1alpha1.VerdictJudging, "Its pods are not ready until they have done %d jobs about as well as the old ones.", jobsToPass)
}

// failuresLeft is how many more jobs the canaries may fail before they have to wait for the old pods.
func (j *judge) failuresLeft(extraRounds int) int64 {
	awaitingSample := j.outcomes().minus(j.compared).failed
	left := float64(failuresPerRound*(1+extraRounds)) - awaitingSample
	return int64(min(max(left, 0), failuresPerRound))
}

// extraRounds is how many more rounds the canaries get because the old pods are busy but end no job. Those may
// all hang on bad messages, which the new revision is right to reject. Each round comes after twice as long
// a wait as the one before, so that a bad release gets few.
func (j *judge) extraRounds(old pods.List, maxWait time.Duration, now time.Time) int {
	if j.sample == nil || !j.oldPodsAreBusy {
		return 0
	}
	waited := now.Sub(j.sample.progressedAt)
	firstAfter := max(maxWait, stalledJobTimes*meanJobTime(old))
	rounds := 0
	for after := firstAfter; after <= waited; after *= 2 {
		rounds++
	}
	return rounds
}

// meanJobTime is 0 if none of the pods has timed a job.
func meanJobTime(list pods.List) time.Duration {
	var all pods.Jobs
	for _, pod := range list {
		if pod.Report != nil {
			total := pod.Report.Total()
			all.Add(pods.Jobs{Timed: total.Timed, Time: total.JobTime})
		}
	}
	return all.MeanTime()
}

// ruleForPause lets a revision through that the pause has kept from being judged.
func (j *judge) ruleForPause() ruling {
	total := j.total()
	if total.jobs == 0 {
		return rule(v1alpha1.VerdictUnjudged, "The workers were paused, so there was nothing to judge it by.")
	}
	return rule(v1alpha1.VerdictUnjudged, "The workers were paused, which left too little to judge it by: %.0f of its %.0f jobs failed.",
		total.failed, total.jobs)
}

// lacksMessages is true if the revision looks bad, and no more evidence is coming in.
func (j *judge) lacksMessages(now time.Time) bool {
	return j.onlyOldPodsSucceed() && !j.oldPodsAreBusy && pods.Lasted(j.jobEndedAt, idleTimeout, now)
}

func (j *judge) outcomes() outcomes { return outcomesOf(j.ended) }

// count adds the jobs that have just ended, and moves the round on.
func (j *judge) count(canaries, old pods.List, now time.Time) {
	hasWarmedUp := j.onlyGaveBack() && canaries.Any(func(p *pods.Pod) bool { return p.Ended.Done > 0 })
	if hasWarmedUp {
		j.evidence = evidence{}
		j.waitingSince = now
	}
	for _, pod := range canaries {
		j.ended.Add(pod.Ended)
		if pod.Crashing {
			j.crashLoop = pod.Failing
		}
	}
	round := j.outcomes().minus(j.compared)
	if j.sample == nil {
		if round.failed == 0 {
			return
		}
		j.sample = &sample{beginsAt: now.Add(reportLag), progressedAt: now}
	}

	for _, pod := range old {
		j.oldSuccesses += pod.Ended.Done
	}
	s := j.sample
	s.add(old, now)
	if !s.hasBegun() && !now.Before(s.beginsAt) {
		s.begin(round, old)
	}
	if !s.isComplete() {
		return
	}
	j.compared = j.compared.plus(s.canaries)
	j.old = j.old.plus(s.result())
	if s.canaries.isWorseThan(s.result()) {
		j.worseRounds++
	}
	j.sample = nil
}

func (j *judge) updateTimers(canaries, old pods.List, in Input) {
	now := in.Now
	switch {
	case len(old) > 0:
		j.oldPodSeenAt = now
	case in.ScaledToZero:
		j.oldPodSeenAt = time.Time{}
	}

	hasWorked := func(p *pods.Pod) bool { return p.TakesWork || !p.WorkedAt.IsZero() }
	if j.waitingSince.IsZero() && canaries.Any(hasWorked) {
		j.waitingSince = now
	}

	endedAJob := func(p *pods.Pod) bool { return outcomesOf(p.Ended).jobs > 0 }
	jobEnded := canaries.Any(endedAJob) || old.Any(endedAJob)
	if jobEnded || j.jobEndedAt.IsZero() {
		j.jobEndedAt = now
	}
	j.oldPodsAreBusy = old.Any(runsJob)
	// Only a canary that could take a message shows that there is none.
	oneHasRoom := canaries.Any(func(p *pods.Pod) bool {
		return p.JudgedFromReport && p.TakesWork && p.Gate != contract.GateCanary
	})
	workWaits := in.MessagesWait && !in.WorkQueue.Spec.Workers.Paused
	hasWork := workWaits || jobEnded || canaries.Any(runsJob)
	j.idleSince = pods.Since(j.idleSince, oneHasRoom && !hasWork, now)

	reports := func(p *pods.Pod) bool { return p.Report != nil }
	j.silentSince = pods.Since(j.silentSince, !canaries.Any(reports) && !old.Any(reports), now)
}

// whyUnsupported says why the canaries' failures would not be seen, or is "".
func (j *judge) whyUnsupported(canaries, old pods.List, now time.Time) string {
	switch {
	case canaries.Any(func(p *pods.Pod) bool { return p.Bypasses }):
		return fmt.Sprintf("The worker dials the broker itself, so the sidecar sees none of its jobs. Make it connect to $%s.", contract.EnvURL)
	case canaries.Any(func(p *pods.Pod) bool { return p.JudgedFromReport && p.AskedNoAck }):
		return "The worker consumes with no-ack, so nothing shows how its jobs end. Make it ack each job that is done, and reject the others."
	case old.Any((*pods.Pod).HasSidecar) && pods.Lasted(j.silentSince, reportsTimeout, now):
		return fmt.Sprintf("No report comes from the pods. Let the operator reach their port %d.", contract.DrainPort)
	}
	return ""
}

// weigh gives no verdict while the evidence allows none.
func (j *judge) weigh(canaries pods.List, retries int64) ruling {
	all := j.outcomes()
	total := j.total()
	isWorse := all.isWorseThan(j.old)
	if isWorse && j.isClearlyWorse(retries) {
		return rule(v1alpha1.VerdictHalted, "%.0f of its %.0f jobs failed, while the old pods failed %d%% of theirs.%s",
			total.failed, total.jobs, j.old.percent(), j.describeCrashes())
	}
	hasDoneEnough := all.jobs >= jobsToPass
	if isWorse {
		hasDoneEnough = j.ended.Done+failedAttempts(j.ended) >= mostJobs
	}
	if !hasDoneEnough {
		return ruling{}
	}
	if doubt := j.doubtAcks(canaries); doubt.verdict != "" {
		return doubt
	}
	if all.share() >= shareOfAnOutage {
		return rule(v1alpha1.VerdictUnjudged, "%.0f of its %.0f jobs failed, but many of the old pods' fail too, as in an outage.",
			total.failed, total.jobs)
	}
	if total.failed == 0 {
		return rule(v1alpha1.VerdictPassed, "None of its first %.0f jobs failed.", total.jobs)
	}
	return rule(v1alpha1.VerdictPassed, "%.0f of its first %.0f jobs failed, which is not clearly worse than the old pods.", total.failed, total.jobs)
}

// describeCrashes is sentences with a space before each, or "". The logs cannot tell of the crashes
// if their pods have been replaced.
func (j *judge) describeCrashes() string {
	if j.ended.Crashed == 0 {
		return ""
	}
	text := fmt.Sprintf(" The worker crashed in %d of its jobs.", j.ended.Crashed)
	if j.crashLoop != "" {
		text += " It " + j.crashLoop + "."
	}
	return text
}

func (j *judge) isClearlyWorse(retries int64) bool {
	isRepeated := j.worseRounds >= worseRoundsToHalt && isMoreThanOneMessage(j.ended, retries)
	return isRepeated && j.compared.chanceOfFailingAsOften(j.old) < chanceToHalt
}

// doubtAcks gives a verdict for a worker that may ack a message whatever becomes of its job. It may as well
// be set up right, or have very short jobs, so this is no fault to warn of.
func (j *judge) doubtAcks(canaries pods.List) ruling {
	isCelery := canaries.Any(func(p *pods.Pod) bool { return p.Report != nil && p.Report.Client == contract.CeleryClient })
	acksAtOnce := j.ended.Timed > 0 && j.ended.MeanTime() < earlyAckTime
	switch {
	case j.ended.Failed > 0:
		// It does reject.
	case isCelery:
		return rule(v1alpha1.VerdictUnjudged,
			"No job failed, but the worker uses Celery's client, and by default Celery acks a task before it runs. "+
				"The guard can judge it only with task_acks_late=True and task_acks_on_failure_or_timeout=False.")
	case acksAtOnce:
		return rule(v1alpha1.VerdictUnjudged,
			"The worker acks each message within %s. If it acks before the job, its failures cannot be seen.", earlyAckTime)
	}
	return ruling{}
}

// evidenceTimeout is how long a revision that has failed a whole round waits for the next job to end.
// It waits for the old pods' long jobs, and as long for the next messages if only the old pods get anything done.
func (j *judge) evidenceTimeout(maxWait, drainTimeout time.Duration) time.Duration {
	if j.oldPodsAreBusy || j.onlyOldPodsSucceed() {
		return max(maxWait, drainTimeout)
	}
	return maxWait
}

// hasFailedARound is true for a revision that would probably fail the backlog too. It waits for as long
// as more evidence is on its way.
func (j *judge) hasFailedARound() bool {
	total := j.total()
	return total.isWorseThan(j.old) && total.failed >= failuresPerRound
}

// whyNoComparison says why no old pod can show how it does, or is "".
func (j *judge) whyNoComparison(old pods.List, now time.Time) string {
	expectsOldPod := !j.oldPodSeenAt.IsZero() && now.Sub(j.oldPodSeenAt) < replacementTimeout
	switch {
	case len(old) == 0 && !expectsOldPod:
		return "There was no old pod to compare it with."
	case len(old) > 0 && !old.Any((*pods.Pod).HasSidecar):
		return "The old pods had no sidecar, so there was nothing to compare it with."
	}
	return ""
}

// whyStopWaiting says which wait for jobs has run out, or is "".
func (j *judge) whyStopWaiting(maxWait, evidenceTimeout time.Duration, now time.Time) string {
	all := j.total()
	if j.hasFailedARound() {
		if !pods.Lasted(j.jobEndedAt, evidenceTimeout, now) {
			return ""
		}
		return fmt.Sprintf("%.0f of its %.0f jobs failed, but then no job ended for %s, which left too little to judge it by.",
			all.failed, all.jobs, evidenceTimeout)
	}

	switch {
	case !all.isWorseThan(j.old) && pods.Lasted(j.idleSince, idleTimeout, now):
		if all.jobs > 0 {
			return fmt.Sprintf("No message came for %s, which left too little to judge it by: %.0f of its %.0f jobs failed.",
				idleTimeout, all.failed, all.jobs)
		}
		return fmt.Sprintf("No message came for %s, so there was nothing to judge it by.", idleTimeout)
	case j.waitingSince.IsZero() && pods.Lasted(j.jobEndedAt, maxWait, now):
		// While the old pods get jobs done, a release that never asks for work is held like one that never becomes ready.
		return fmt.Sprintf("Its pods had not asked for work, and no job of the old ones ended for %s.", maxWait)
	case pods.Lasted(j.waitingSince, maxWait, now):
		return fmt.Sprintf("Only %.0f of its jobs ended within %s. To wait for more, raise spec.workers.rolloutGuard.maxWait.", all.jobs, maxWait)
	}
	return ""
}

func runsJob(pod *pods.Pod) bool { return pod.Held > pod.Deferred }

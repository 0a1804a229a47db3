package rollout

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
)

const (
	// recentJobs is about how many of a revision's latest jobs its failure rate is of.
	recentJobs = 100
	// jobsToSettle show that a revision is as good as the earlier ones. A later outage is then not blamed on it.
	jobsToSettle = 20
	// revisionsKept may be exceeded only by revisions that have pods.
	revisionsKept = 4
)

// Input is one observation of a Deployment.
type Input struct {
	Now       time.Time
	WorkQueue *v1alpha1.WorkQueue
	// Annotations are the Deployment's.
	Annotations map[string]string
	// ScaledToZero is true if the Deployment asks for no pod.
	ScaledToZero bool
	// Pods come from the pods.Tracker's observation at Now.
	Pods pods.List
	// MessagesWait is true if a queue is known to have ready messages.
	MessagesWait bool
	// Numbers has the revision of each template in Pods and in Tracker.Templates, with 0 for one whose ReplicaSet
	// has gone. It lacks those that could not be looked up. Latest is the Deployment's own.
	Numbers map[string]int64
	Latest  int64
}

// retries is how many a failed message gets.
func (in Input) retries() int64 { return int64(len(in.WorkQueue.Spec.Failures.RetryDelays)) }

// A Tracker follows the revisions of one Deployment. Its zero value is ready for use.
type Tracker struct {
	// revisions are from the newest to the oldest.
	revisions []*revision
}

type revision struct {
	number   int64
	template string
	// pods are its live ones, and hasPods also counts those that drain.
	pods    pods.List
	hasPods bool
	// recent are its latest jobs, and earlier is what recent was before this observation.
	recent  outcomes
	earlier outcomes
	// ended is all its jobs. Of those before a restart of the operator, it has only the latest failures.
	ended pods.Jobs
	// failuresInARow tell a revision that was failing at its end, although most of its recent jobs succeeded.
	failuresInARow float64

	// The ruling is empty for a revision that came without the guard.
	ruling
	// judge is nil unless the revision is being judged.
	judge *judge
}

// Restore starts from a stored status. A revision that was being judged keeps its counts, but begins its rounds again.
func Restore(stored []v1alpha1.RevisionStatus) Tracker {
	var t Tracker
	for _, s := range stored {
		jobs := float64(s.Jobs)
		failed := jobs * float64(ptr.Deref(s.FailurePercent, 0)) / 100
		t.revisions = append(t.revisions, &revision{
			number:   s.Revision,
			template: s.Template,
			recent:   outcomes{jobs: jobs, failed: failed},
			ended:    pods.Jobs{Failed: int64(failed)},
			ruling:   ruling{verdict: s.Verdict, message: s.Message},
		})
	}
	return t
}

// Templates are those of the revisions that it remembers.
func (t *Tracker) Templates() []string {
	var templates []string
	for _, r := range t.revisions {
		templates = append(templates, r.template)
	}
	return templates
}

// Observe counts the jobs that have just ended, and judges the newest revision.
func (t *Tracker) Observe(in Input) Result {
	guarded := in.WorkQueue.Spec.Workers.RolloutGuard != nil
	t.renumber(in.Numbers, guarded)
	for _, r := range t.revisions {
		r.count(in.Pods)
		if !guarded {
			r.ruling = ruling{}
			r.judge = nil
		}
	}
	current := t.current(in.Latest)
	t.forgetPast(current)

	var result Result
	if guarded {
		t.guard(current, in, &result)
	}
	t.describe(current, in, &result)
	return result
}

// renumber adds the revisions that are new. A rollback gives an earlier template the next number.
func (t *Tracker) renumber(numbers map[string]int64, guarded bool) {
	for template, number := range numbers {
		i := slices.IndexFunc(t.revisions, func(r *revision) bool { return r.template == template })
		switch {
		case i >= 0 && (number == t.revisions[i].number || !t.revisions[i].verdict.HoldsRollout()):
			t.revisions[i].renumber(number)
		case i >= 0:
			// It has been released again, perhaps because what it lacked is there now.
			t.revisions[i] = newRevision(template, number, guarded)
		default:
			t.revisions = append(t.revisions, newRevision(template, number, guarded))
		}
	}
	t.revisions = slices.DeleteFunc(t.revisions, func(r *revision) bool { return r.number == 0 })
	slices.SortFunc(t.revisions, func(a, b *revision) int {
		return cmp.Or(cmp.Compare(b.number, a.number), cmp.Compare(a.template, b.template))
	})
}

// renumber keeps the verdict. The message of an unsupported revision still holds, but any other tells
// of a rollout that is long past.
func (r *revision) renumber(number int64) {
	if number != r.number && r.verdict != "" && r.verdict != v1alpha1.VerdictUnsupported {
		r.message = fmt.Sprintf("It is revision %d again, and keeps that one's verdict.", r.number)
	}
	r.number = number
}

func newRevision(template string, number int64, guarded bool) *revision {
	r := &revision{number: number, template: template}
	if guarded {
		r.verdict = v1alpha1.VerdictJudging
	}
	return r
}

func (r *revision) count(all pods.List) {
	r.pods = nil
	r.hasPods = false
	var ended outcomes
	for _, pod := range all {
		if pod.Template != r.template {
			continue
		}
		r.hasPods = true
		r.ended.Add(pod.Ended)
		ended = ended.plus(outcomesOf(pod.Ended))
		if !pod.Terminating {
			r.pods = append(r.pods, pod)
		}
	}
	r.failuresInARow += ended.failed
	if ended.failed < ended.jobs {
		r.failuresInARow = 0
	}
	ended = ended.atMost(recentJobs)
	r.earlier = r.recent
	r.recent = r.recent.atMost(recentJobs - ended.jobs).plus(ended)
}

// current is the revision that the Deployment rolls out, or nil if that has had no pod yet. The Deployment
// learns its number a moment after the ReplicaSet does.
func (t *Tracker) current(latest int64) *revision {
	if len(t.revisions) == 0 || t.revisions[0].number < latest {
		return nil
	}
	return t.revisions[0]
}

// forgetPast drops the revisions without pods that there is no more reason to compare with.
func (t *Tracker) forgetPast(current *revision) {
	isSettled := current != nil && current.recent.jobs >= jobsToSettle && !slices.ContainsFunc(t.revisions, func(r *revision) bool {
		return r.recent.jobs > 0 && current.recent.isWorseThan(r.recent)
	})
	isHeld := current != nil && current.verdict.HoldsRollout()
	kept := 0
	t.revisions = slices.DeleteFunc(t.revisions, func(r *revision) bool {
		isPast := r != current && !r.hasPods
		// While a rollout is held, an old pod's replacement may be on its way, and must not be taken for a canary.
		mayGetPods := isHeld && !r.verdict.HoldsRollout()
		isOfNoUse := !mayGetPods && (isSettled || r.recent.jobs == 0)
		if isPast && (isOfNoUse || kept >= revisionsKept) {
			return true
		}
		kept++
		return false
	})
}

// guard judges the current revision, and works out what the sidecars are told.
func (t *Tracker) guard(current *revision, in Input, result *Result) {
	wq := in.WorkQueue
	for _, r := range t.revisions {
		if r != current && r.verdict == v1alpha1.VerdictJudging && r.pods.Any((*pods.Pod).Ready) {
			r.ruling = rule(v1alpha1.VerdictUnjudged, "It was rolled out before the guard came, or while the operator was away.")
		}
	}
	if current != nil && current.verdict.HoldsRollout() && !wq.Spec.Suspend {
		if wq.Annotations[v1alpha1.AcceptTemplateAnnotation] == current.template {
			current.ruling = rule(v1alpha1.VerdictAccepted, "The annotation %s lets it through.", v1alpha1.AcceptTemplateAnnotation)
		} else if current.verdict == v1alpha1.VerdictJudging {
			t.judge(current, in)
		}
	}

	settings := &contract.Rollout{}
	for _, r := range t.revisions {
		if r != current || r.verdict != v1alpha1.VerdictJudging {
			r.judge = nil
		}
		switch r.verdict {
		case v1alpha1.VerdictHalted:
			settings.Halted = append(settings.Halted, r.template)
		case v1alpha1.VerdictJudging:
			// The canaries of a revision that a later one has replaced get no allowance, and are the first to be removed.
			if r == current || len(r.pods) > 0 {
				settings.Renewal = in.Now.Truncate(contract.CanaryRenewal).Unix()
				result.Again = reportLag
			}
		default:
			settings.Trusted = append(settings.Trusted, r.template)
		}
		if r.judge != nil {
			settings.Allowances = r.judge.allowances.limits()
		}
	}
	result.Settings = settings
}

func (t *Tracker) judge(r *revision, in Input) {
	if r.judge == nil {
		var old outcomes
		for _, other := range t.revisions {
			if !other.verdict.HoldsRollout() && len(other.pods) > 0 {
				old = old.plus(other.recent)
			}
		}
		r.judge = newJudge(r.template, r.earlier, old)
	}
	r.ruling = r.judge.observe(r.pods, t.trustedPods(), in)
}

func (t *Tracker) trustedPods() pods.List {
	var trusted pods.List
	for _, r := range t.revisions {
		if !r.verdict.HoldsRollout() {
			trusted = append(trusted, r.pods...)
		}
	}
	return trusted
}

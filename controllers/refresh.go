package controllers

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/operator/workload"
	"workqueue.dev/operator/internal/problem"
)

// To refresh a pod is to change an annotation on it. The kubelet then updates the pod's copy of the workers'
// Secret at once, and not within a minute or two. A kubelet may see the pod's change before the Secret's, so a
// pod that does not follow is refreshed again.
const (
	// refreshBackoff doubles with each refresh of a pod, up to maxRefreshDoublings times.
	refreshBackoff      = 500 * time.Millisecond
	maxRefreshDoublings = 10
	// blindRefreshes is how many a pod gets if it sends no report that could show whether it follows.
	blindRefreshes = 2

	// A pass refreshes at most refreshesPerPass pods, all at once, and waits refreshTimeout for them. So it
	// leaves time for the other steps however many pods there are. The rest follow after refreshBatchGap.
	refreshesPerPass = 25
	refreshTimeout   = passTimeout / 4
	refreshBatchGap  = 20 * time.Millisecond
)

// A refresher remembers each pod's last refresh. Its zero value is ready for use.
type refresher struct {
	last map[types.UID]refresh
}

type refresh struct {
	// count is how many the pod had then had since the Secret last changed.
	count   int
	endedAt time.Time
	err     error
}

// refreshPods refreshes the next pods that may lack the settings. A pod for which that fails holds up
// no other, and is tried again later. The problem names one that the API server refuses.
func (p *pass) refreshPods(ctx context.Context, list pods.List, stored *workersSecret, r *refresher) problem.Problem {
	r.forgetGone(list)
	revision := revisionOf(stored.settings)
	if revision == "" {
		return problem.Problem{}
	}
	lacking := list.Where(func(pod *pods.Pod) bool { return r.mayLackSettings(pod, stored) })
	batch := r.nextBatch(lacking, stored, p.now)
	errs := p.annotatePods(ctx, batch, revision)

	// The back-off counts from here, or a slow API server would get the same patches again at once.
	now := time.Now()
	for i, pod := range batch {
		if errs[i] != nil {
			ctrl.LoggerFrom(ctx).Error(errs[i], "Cannot refresh a pod's settings", "pod", pod.Name)
		}
		r.last[pod.UID] = refresh{count: r.lastFor(pod, stored).count + 1, endedAt: now, err: errs[i]}
	}

	var refused problem.Problem
	for _, pod := range lacking {
		p.requeueAfter(max(r.dueAt(pod, stored).Sub(now), refreshBatchGap))
		if err := r.last[pod.UID].err; isRefusal(err) && !refused.Exists() {
			refused = problem.New(v1alpha1.ReasonWriteRefused,
				"Pod %s cannot be annotated, so new settings take a minute or two to reach it: %v.", pod.Name, err)
		}
	}
	return refused
}

// annotatePods gives an error, or nil, for each pod.
func (p *pass) annotatePods(ctx context.Context, batch pods.List, revision string) []error {
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	value := fmt.Sprintf("%s.%d", revision, p.now.UnixMilli())
	patch := client.RawPatch(types.MergePatchType, fmt.Appendf(nil, `{"metadata":{"annotations":{%q:%q}}}`, workload.SettingsAnnotation, value))

	errs := make([]error, len(batch))
	var patches sync.WaitGroup
	for i, pod := range batch {
		patches.Go(func() {
			object := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: p.wq.Namespace, Name: pod.Name}}
			errs[i] = client.IgnoreNotFound(p.client.Patch(ctx, object, patch, client.DisableReadYourWritesConsistency))
		})
	}
	patches.Wait()
	return errs
}

func (r *refresher) forgetGone(list pods.List) {
	kept := map[types.UID]refresh{}
	for _, pod := range list {
		if last, found := r.last[pod.UID]; found {
			kept[pod.UID] = last
		}
	}
	r.last = kept
}

// lastFor is the zero value if the pod has had no refresh since the Secret last changed.
func (r *refresher) lastFor(pod *pods.Pod, stored *workersSecret) refresh {
	if last := r.last[pod.UID]; !last.endedAt.Before(stored.changedAt) {
		return last
	}
	return refresh{}
}

// mayLackSettings reports whether the pod should follow the stored settings, and is not known to.
func (r *refresher) mayLackSettings(pod *pods.Pod, stored *workersSecret) bool {
	if !pod.HasSidecar() || pod.Terminating {
		return false
	}
	if pod.Report != nil {
		return pod.Report.Revision != stored.settings.Revision
	}
	last := r.lastFor(pod, stored)
	hasHadEnough := last.count >= blindRefreshes && last.err == nil
	return pod.CreatedAt.Before(stored.changedAt) && !hasHadEnough
}

func (r *refresher) dueAt(pod *pods.Pod, stored *workersSecret) time.Time {
	last := r.lastFor(pod, stored)
	return last.endedAt.Add(refreshBackoff << min(last.count, maxRefreshDoublings))
}

// nextBatch puts the canaries first, since their allowances and their lease come with the settings. Otherwise the
// pod that has waited longest is first, so that each has its turn even if the settings keep changing.
func (r *refresher) nextBatch(lacking pods.List, stored *workersSecret, now time.Time) pods.List {
	due := lacking.Where(func(pod *pods.Pod) bool { return !now.Before(r.dueAt(pod, stored)) })
	slices.SortStableFunc(due, func(a, b *pods.Pod) int { return r.last[a.UID].endedAt.Compare(r.last[b.UID].endedAt) })

	isCanary := func(pod *pods.Pod) bool {
		if pod.Report != nil {
			return pod.Report.HoldsRollout
		}
		guard := stored.settings.Rollout
		return guard != nil && !slices.Contains(guard.Trusted, pod.Template)
	}
	others := due.Where(func(pod *pods.Pod) bool { return !isCanary(pod) })
	ordered := append(due.Where(isCanary), others...)
	return ordered[:min(len(ordered), refreshesPerPass)]
}

package plugin

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

const (
	// sidecarSilence is how long a sidecar may send nothing before its answer counts as broken.
	sidecarSilence = 2 * contract.ReportPeriod
	// concurrentSidecars is how many pods are asked for their running jobs at once.
	concurrentSidecars = 16
	maxErrorBodyBytes  = 4 << 10
)

var (
	errNoPodProxy = errors.New("reading jobs needs the verb get on pods/proxy")
	errOldSidecar = errors.New("its sidecar is too old to keep job records; roll the Deployment")
	errOldToken   = errors.New("its sidecar does not have the Secret's token yet, which can take a minute")
)

// A sidecarReader reads the job records of a WorkQueue's pods. It goes through the API server's proxy,
// so Kubernetes' access control applies, and the pods need not be reachable from here.
type sidecarReader struct {
	cluster    cluster
	deployment *appsv1.Deployment
	// secretToken is that of the workers' Secret.
	secretToken string
	http        *http.Client
	apiServer   *url.URL
}

// A podJob is a job, and where and when it was seen.
type podJob struct {
	contract.Job
	pod string
	// at is when it ended, or else when it was seen running, by this machine's clock.
	at time.Time
}

func (j podJob) startedAt() time.Time { return j.at.Add(-j.Duration) }

func newSidecarReader(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue) (*sidecarReader, error) {
	if !hasSidecar(wq) {
		return nil, fmt.Errorf("WorkQueue %q has no sidecar, which is what sees its jobs. Set spec.workers.sidecar to {}", wq.Name)
	}
	r := &sidecarReader{cluster: c, deployment: &appsv1.Deployment{}}
	if err := c.get(ctx, wq.Spec.Workers.TargetRef.Name, r.deployment); err != nil {
		return nil, err
	}
	var secret corev1.Secret
	if err := c.get(ctx, workload.SecretName(r.deployment.Name), &secret); err != nil {
		return nil, fmt.Errorf("the sidecars' token cannot be read: %w", err)
	}
	r.secretToken = string(secret.Data[contract.KeyToken])
	if r.secretToken == "" {
		return nil, fmt.Errorf("the Secret %q has no token for the sidecars yet. Upgrade the operator, or resume the WorkQueue", secret.Name)
	}

	var err error
	r.apiServer, _, err = rest.DefaultServerUrlFor(c.config)
	if err != nil {
		return nil, err
	}
	r.http, err = rest.HTTPClientFor(c.config)
	if err != nil {
		return nil, err
	}
	// The answer is the pod's, which must not send a request with the user's credentials elsewhere.
	r.http = &http.Client{
		Transport:     r.http.Transport,
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	return r, nil
}

// pods names those that have a sidecar and an address.
func (r *sidecarReader) pods(ctx context.Context) ([]string, error) {
	selector, err := metav1.LabelSelectorAsSelector(r.deployment.Spec.Selector)
	if err != nil {
		return nil, err
	}
	var list corev1.PodList
	err = r.cluster.client.List(ctx, &list, &client.ListOptions{Namespace: r.cluster.namespace, LabelSelector: selector})
	var names []string
	for i := range list.Items {
		pod := &list.Items[i]
		hasEnded := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		isWorker := workload.DeploymentOf(pod) == r.deployment.Name && workload.SidecarImage(&pod.Spec) != ""
		if isWorker && pod.Status.PodIP != "" && !hasEnded {
			names = append(names, pod.Name)
		}
	}
	return names, err
}

// runningJobs gives the unfinished jobs of all pods, oldest first, and the errors of the pods that did not answer.
func (r *sidecarReader) runningJobs(ctx context.Context) (jobs []podJob, unread []error, _ error) {
	pods, err := r.pods(ctx)
	if err != nil {
		return nil, nil, err
	}
	var mu sync.Mutex
	var readers errgroup.Group
	readers.SetLimit(concurrentSidecars)
	for _, pod := range pods {
		readers.Go(func() error {
			err := r.read(ctx, pod, contract.JobsPath, nil, func(some []podJob, _ int64) {
				mu.Lock()
				defer mu.Unlock()
				jobs = append(jobs, some...)
			})
			if err == nil || errors.Is(err, errNoPodProxy) {
				return err
			}
			mu.Lock()
			defer mu.Unlock()
			unread = append(unread, fmt.Errorf("pod %s: %w", pod, err))
			return nil
		})
	}
	err = readers.Wait()
	slices.SortStableFunc(jobs, func(a, b podJob) int { return a.startedAt().Compare(b.startedAt()) })
	return jobs, unread, err
}

// read calls each for every line of a pod's answer.
func (r *sidecarReader) read(ctx context.Context, pod, path string, query url.Values, each func(jobs []podJob, dropped int64)) error {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	silence := time.AfterFunc(sidecarSilence, func() {
		cancel(fmt.Errorf("no answer in %s; the API server has to reach the pod's port %d", sidecarSilence, contract.DrainPort))
	})
	defer silence.Stop()

	namespace := r.cluster.namespace
	address := r.apiServer.JoinPath("api/v1/namespaces", namespace, "pods", fmt.Sprintf("%s:%d", pod, contract.DrainPort), "proxy", path)
	address.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address.String(), nil)
	if err != nil {
		return err
	}
	request.Header.Set(contract.TokenHeader, contract.PodToken(r.secretToken, namespace+"/"+pod))
	answer, err := r.http.Do(request)
	if err != nil {
		return rootCause(ctx, err)
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return explainRefusal(answer)
	}

	lines := bufio.NewScanner(answer.Body)
	lines.Buffer(nil, contract.MaxReportBytes)
	// After a failed read the scanner hands over what it has, which is only a part of a line.
	for lines.Scan() && lines.Err() == nil {
		silence.Stop()
		now := time.Now()
		var list contract.JobList
		if err := json.Unmarshal(lines.Bytes(), &list); err != nil {
			return fmt.Errorf("its answer is not a list of jobs: %w", err)
		}
		jobs := make([]podJob, len(list.Jobs))
		for i, record := range list.Jobs {
			jobs[i] = podJob{Job: record.Job, pod: pod, at: now.Add(-record.Age)}
		}
		each(jobs, list.Dropped)
		silence.Reset(sidecarSilence)
	}
	if lines.Err() != nil {
		return rootCause(ctx, lines.Err())
	}
	return nil
}

// explainRefusal tells the API server's own answers, which are a Status, from the sidecar's.
func explainRefusal(answer *http.Response) error {
	var status metav1.Status
	isFromAPIServer := json.NewDecoder(io.LimitReader(answer.Body, maxErrorBodyBytes)).Decode(&status) == nil && status.Kind == "Status"
	switch {
	case isFromAPIServer && answer.StatusCode == http.StatusForbidden:
		return fmt.Errorf("%w: %s", errNoPodProxy, status.Message)
	case isFromAPIServer:
		return errors.New(status.Message)
	case answer.StatusCode == http.StatusNotFound:
		return errOldSidecar
	case answer.StatusCode == http.StatusForbidden:
		return errOldToken
	default:
		return fmt.Errorf("the answer is %s", answer.Status)
	}
}

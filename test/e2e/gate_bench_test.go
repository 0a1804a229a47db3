//go:build e2e

package e2e

import (
	"bufio"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/workload"
)

// getReports opens a pod's stream of reports, as the operator does.
func (s *site) getReports(pod *corev1.Pod) (*http.Response, error) {
	var secret corev1.Secret
	s.Get(workload.SecretName(workload.DeploymentOf(pod)), &secret)
	address := net.JoinHostPort(pod.Status.PodIP, fmt.Sprint(contract.DrainPort))
	request, err := http.NewRequest(http.MethodGet, "http://"+address+contract.ReportsPath, nil)
	if err != nil {
		return nil, err
	}
	request.Header.Set(contract.TokenHeader, contract.PodToken(string(secret.Data[contract.KeyToken]), pod.Namespace+"/"+pod.Name))
	return http.DefaultClient.Do(request)
}

// inForce times a change of the spec until every pod's own report shows it.
func (s *site) inForce(workers, scaling string, shows func(contract.Report) bool) time.Duration {
	var pods sync.WaitGroup
	for _, pod := range s.Pods() {
		answer, err := s.getReports(&pod)
		must(s.t, err)
		pods.Go(func() {
			defer answer.Body.Close()
			for lines := bufio.NewScanner(answer.Body); lines.Scan(); {
				var report contract.Report
				if json.Unmarshal(lines.Bytes(), &report) == nil && shows(report) {
					return
				}
			}
			s.t.Error("a pod's reports ended")
		})
	}
	s.applyWorkQueue(workers, scaling)
	began := time.Now()
	pods.Wait()
	return time.Since(began)
}

func BenchmarkOrdersToTwentyPods(b *testing.B) {
	const twenty = "minReplicas: 20, maxReplicas: 20"
	s := newSite(b)
	s.applyWorkQueue("sidecar: {}", twenty)
	s.Apply(stubbornWorker)
	s.awaitIdle(20)
	var pauses, prefetches []time.Duration
	for prefetch := 2; b.Loop(); prefetch++ {
		workers := fmt.Sprint("sidecar: {}, prefetch: ", prefetch)
		time.Sleep(5 * time.Second) // each order finds the kubelet at rest
		prefetches = append(prefetches, s.inForce(workers, twenty, func(r contract.Report) bool { return r.Prefetch == prefetch }))
		time.Sleep(5 * time.Second)
		pauses = append(pauses, s.inForce(workers+", paused: true", twenty, func(r contract.Report) bool { return r.Gate == contract.GatePaused }))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(slices.Max(pauses).Seconds(), "slowest-pause-s")
	b.ReportMetric(slices.Max(prefetches).Seconds(), "slowest-prefetch-s")
}

// It measures once, so run it with -benchtime 1x.
func BenchmarkRateLimitThroughGrowthAndARollout(b *testing.B) {
	const workers, stage = "sidecar: {}, rateLimit: {jobs: 20}", 15 * time.Second
	s := newSite(b)
	s.applyWorkQueue(workers+", paused: true", "minReplicas: 1, maxReplicas: 1")
	s.Apply(stubbornWorker)
	s.awaitIdle(1)
	var backlog []string
	for range 5000 {
		_, body := s.nextJob(10 * time.Millisecond)
		backlog = append(backlog, body)
	}
	s.Vhost.Publish("tasks", backlog...)
	s.applyWorkQueue(workers, "minReplicas: 1, maxReplicas: 1")
	s.awaitJobs(s.started, 1, 1)
	time.Sleep(stage)
	s.applyWorkQueue(workers, "minReplicas: 10, maxReplicas: 10")
	time.Sleep(stage)
	s.rollOut()
	time.Sleep(stage)

	s.mu.Lock()
	defer s.mu.Unlock()
	var most int
	for i, at := range s.starts {
		end, _ := slices.BinarySearchFunc(s.starts, at.Add(5*time.Second), time.Time.Compare)
		most = max(most, end-i)
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(len(s.starts))/time.Since(s.starts[0]).Seconds(), "starts/s")
	b.ReportMetric(float64(most), "most-in-5s")
	b.ReportMetric(float64(len(s.interrupted)), "interrupted")
}

//go:build e2e

package e2e

import (
	"bufio"
	"fmt"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"workqueue.dev/operator/test/await"
	"workqueue.dev/operator/test/cluster"
)

// workerDeployment is to be followed by its container.
const workerDeployment = `apiVersion: apps/v1
kind: Deployment
metadata: {name: worker}
spec:
  selector: {matchLabels: {app: worker}}
  template:
    metadata: {labels: {app: worker}}
    spec:
      containers:
      - `

// stubbornWorker asks for a prefetch of 500, and dies on SIGTERM.
const stubbornWorker = workerDeployment + `{name: worker, image: "localhost/replay:local", args: [worker, -prefetch, "500"]}
`

// A site has that worker on the queue tasks, and hears from each job as it starts and ends.
type site struct {
	*cluster.Namespace
	t                  testing.TB
	address, queueType string

	mu            sync.Mutex
	count         int
	started, done map[int]bool
	podIPs        map[string]bool
	// These have the time at which each job began, and each was cut off.
	starts, interrupted []time.Time
}

func newSite(t testing.TB) *site {
	t.Helper()
	listener, err := net.Listen("tcp", kube.Host+":0")
	must(t, err)
	t.Cleanup(func() { _ = listener.Close() })
	s := &site{Namespace: kube.NewNamespace(t, cluster.Privileged), t: t, queueType: "Quorum", address: listener.Addr().String(), started: map[int]bool{}, done: map[int]bool{}, podIPs: map[string]bool{}}
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go s.hear(conn)
		}
	}()
	return s
}

func (s *site) hear(conn net.Conn) {
	defer conn.Close()
	lines := bufio.NewScanner(conn)
	for _, seen := range []map[int]bool{s.started, s.done} {
		var event string
		var id int
		lines.Scan()
		_, err := fmt.Sscan(lines.Text(), &event, &id)
		s.mu.Lock()
		if err == nil {
			if seen[id] = true; event == "start" {
				s.starts = append(s.starts, time.Now())
				s.podIPs[conn.RemoteAddr().(*net.TCPAddr).IP.String()] = true
			}
		} else {
			s.interrupted = append(s.interrupted, time.Now())
		}
		s.mu.Unlock()
		if err != nil {
			return
		}
	}
}

// applyWorkQueue takes further fields of spec.workers, and those of spec.scaling.
func (s *site) applyWorkQueue(workers, scaling string) {
	s.t.Helper()
	s.Apply(fmt.Sprintf(`apiVersion: workqueue.dev/v1alpha1
kind: WorkQueue
metadata: {name: tasks}
spec:
  broker: {secretRef: {name: rabbitmq}}
  queue: {type: %s}
  workers: {targetRef: {name: worker}, %s}
  scaling: {%s}
`, s.queueType, workers, scaling))
}

func (s *site) nextJob(takes time.Duration) (id int, body string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.count++
	return s.count, fmt.Sprintf(`{"id":%d,"millis":%d,"reportTo":%q}`, s.count, takes.Milliseconds(), s.address)
}

func (s *site) submit(takes time.Duration) (id int) {
	s.t.Helper()
	id, body := s.nextJob(takes)
	s.Vhost.Publish("tasks", body)
	return id
}

// start returns once a new job is running.
func (s *site) start(takes time.Duration) {
	s.t.Helper()
	id := s.submit(takes)
	s.awaitJobs(s.started, id, id)
}

func (s *site) awaitAllDone() {
	s.t.Helper()
	s.awaitJobs(s.done, 1, s.count)
}

func (s *site) awaitJobs(seen map[int]bool, first, last int) {
	s.t.Helper()
	await.Until(s.t, cluster.Patience, func() error {
		s.mu.Lock()
		defer s.mu.Unlock()
		for id := first; id <= last; id++ {
			if !seen[id] {
				return fmt.Errorf("job %d of %d is still awaited", id, last)
			}
		}
		return nil
	})
}

func (s *site) interruptions() []time.Time {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Clone(s.interrupted)
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Package reports follows the sidecars' report streams, and holds the latest report of each pod.
//
// A [Listener] keeps one HTTP request open to each pod, whose answer has a report on each line. [Parse]
// range-checks each one. The controller takes the latest reports when it reconciles, and is woken only
// for the few changes that cannot wait. What the reports mean is for package pods to judge.
//
// The records of failed jobs come between the reports, and are passed on as they arrive (failures.go).
package reports

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"

	"workqueue.dev/operator/internal/contract"
)

const (
	// silence is how long a pod may send nothing before it is unknown.
	silence = 2*contract.ReportPeriod + 2*time.Second
	// A sidecar that is starting is tried again soon, and one that is blocked seldom.
	firstPause   = 100 * time.Millisecond
	longestPause = 10 * time.Second

	maxHeaderBytes = 4 << 10
	// bufferBytes holds a usual report. There are two such buffers for each pod.
	bufferBytes = 1 << 10
	// burst allows for the reports that pile up while the operator is kept from running.
	burst = 100
)

// A Source is a pod to listen to.
type Source struct {
	Name string
	// IP is the zero value while Kubernetes shows none. The pod may be at work already.
	IP netip.Addr
}

// Dial opens a connection to a pod.
type Dial func(ctx context.Context, network, address string) (net.Conn, error)

// Events are called from the goroutines of the pods' streams, and must not block.
type Events struct {
	// Changed is called for news that cannot wait for the next routine look.
	Changed func(owner types.NamespacedName)
	// Failed is called once for each record of a failed job.
	Failed func(owner types.NamespacedName, pod string, job contract.JobRecord)
}

// A Listener has one connection for each pod, and never makes its caller wait for one.
type Listener struct {
	dial   Dial
	log    logr.Logger
	events Events

	mu         sync.Mutex
	workQueues map[types.NamespacedName]*workQueue
}

// A workQueue is what is kept of one. Its Listener's mutex guards it.
type workQueue struct {
	streams map[Source]*stream
	// token is that of the workers' Secret, or "".
	token    string
	failedAt time.Time
}

type stream struct {
	startedAt time.Time
	latest    atomic.Pointer[contract.Report]
	// refusal is why the pod's last report was refused, or nil.
	refusal atomic.Pointer[refusal]
	// redial cuts the pause before the next dial short.
	redial chan struct{}
	end    context.CancelFunc
}

// redialSoon has a stream that is not connected try again without its back-off.
func (s *stream) redialSoon() {
	select {
	case s.redial <- struct{}{}:
	default:
	}
}

// A refusal is an error in what a pod has sent, as opposed to a failure to reach it.
type refusal struct{ reason string }

func (r *refusal) Error() string { return r.reason }

func refuse(reason string) error { return &refusal{reason: clean(reason)} }

// NewListener dials nothing until it is given pods.
func NewListener(dial Dial, log logr.Logger, events Events) *Listener {
	return &Listener{dial: dial, log: log, events: events, workQueues: map[types.NamespacedName]*workQueue{}}
}

// Follow sets a WorkQueue's pods, and gives the fresh reports by the pod's name. They must not be changed.
func (l *Listener) Follow(owner types.NamespacedName, sources []Source) map[string]*contract.Report {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.workQueueOf(owner)
	unwanted := w.streams
	w.streams = map[Source]*stream{}
	reports := map[string]*contract.Report{}
	for _, source := range sources {
		s := unwanted[source]
		delete(unwanted, source)
		if s == nil {
			s = l.startStream(owner, source)
		}
		w.streams[source] = s
		reports[source.Name] = s.latest.Load()
	}
	for _, s := range unwanted {
		s.end()
	}
	return reports
}

// SetToken takes the token of a WorkQueue's Secret, for the requests that are made from now on.
func (l *Listener) SetToken(owner types.NamespacedName, token string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	w := l.workQueueOf(owner)
	if w.token == token {
		return
	}
	w.token = token
	for _, s := range w.streams {
		s.redialSoon()
	}
}

// Forget ends all that is kept of a WorkQueue.
func (l *Listener) Forget(owner types.NamespacedName) {
	l.Follow(owner, nil)
	l.mu.Lock()
	defer l.mu.Unlock()
	delete(l.workQueues, owner)
}

// workQueueOf is called with the lock held.
func (l *Listener) workQueueOf(owner types.NamespacedName) *workQueue {
	if l.workQueues[owner] == nil {
		l.workQueues[owner] = &workQueue{}
	}
	return l.workQueues[owner]
}

func (l *Listener) tokenOf(owner types.NamespacedName) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	if w := l.workQueues[owner]; w != nil {
		return w.token
	}
	return ""
}

func (l *Listener) startStream(owner types.NamespacedName, source Source) *stream {
	ctx, end := context.WithCancel(context.Background())
	s := &stream{startedAt: time.Now(), redial: make(chan struct{}, 1), end: end}
	if source.IP.IsValid() {
		go l.listen(ctx, owner, source, s)
	}
	return s
}

// Errors says, by the pod's name, why the last report of any of a WorkQueue's pods was refused.
func (l *Listener) Errors(owner types.NamespacedName) map[string]string {
	l.mu.Lock()
	defer l.mu.Unlock()
	reasons := map[string]string{}
	for source, s := range l.workQueueOf(owner).streams {
		if refused := s.refusal.Load(); refused != nil && s.latest.Load() == nil {
			reasons[source.Name] = refused.reason
		}
	}
	return reasons
}

func (l *Listener) listen(ctx context.Context, owner types.NamespacedName, source Source, s *stream) {
	store := func(report *contract.Report) {
		before := s.latest.Swap(report)
		if ctx.Err() == nil && summarize(before) != summarize(report) {
			l.events.Changed(owner)
		}
	}
	pod := owner.Namespace + "/" + source.Name
	failures := newFailureReader(pod, func(job contract.JobRecord) { l.noteFailure(owner, source.Name, job) })
	for pause := firstPause; ; pause = min(2*pause, longestPause) {
		began := time.Now()
		err := l.read(ctx, source.IP, pod, contract.PodToken(l.tokenOf(owner), pod), store, failures)
		refused, _ := errors.AsType[*refusal](err)
		previous := s.refusal.Swap(refused)
		if refused != nil && (previous == nil || *previous != *refused) {
			l.log.Error(refused, "Refused a pod's report", "namespace", owner.Namespace, "workqueue", owner.Name, "pod", source.Name)
		}
		if s.latest.Load() != nil && time.Since(began) > longestPause {
			pause = firstPause
		}
		store(nil)
		select {
		case <-ctx.Done():
			return
		case <-time.After(pause):
		case <-s.redial:
			time.Sleep(firstPause)
		}
	}
}

// read writes its own request, since an http.Client would take two more goroutines and their buffers for each pod.
func (l *Listener) read(ctx context.Context, ip netip.Addr, pod, token string, store func(*contract.Report), failures *failureReader) error {
	address := netip.AddrPortFrom(ip, contract.DrainPort).String()
	conn, err := l.dial(ctx, "tcp", address)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	_ = conn.SetDeadline(time.Now().Add(silence)) // if it is closed, the write says so
	const request = "GET %s?%s HTTP/1.1\r\nHost: %s\r\n%s: %s\r\n\r\n"
	_, err = fmt.Fprintf(conn, request, contract.ReportsPath, contract.FailuresParameter, address, contract.TokenHeader, token)
	if err != nil {
		return err
	}

	// The allowance is renewed for each report, so nothing that a pod sends grows without bound.
	allowance := &io.LimitedReader{R: conn, N: maxHeaderBytes}
	reader := bufio.NewReaderSize(allowance, bufferBytes)
	answer, err := http.ReadResponse(reader, nil) //nolint:bodyclose // that would read it to its end
	if err != nil {
		return err
	}
	if answer.StatusCode != http.StatusOK {
		return errors.New(answer.Status)
	}
	lines := bufio.NewScanner(answer.Body)
	lines.Buffer(make([]byte, bufferBytes), contract.MaxReportBytes)
	pace := rate.NewLimiter(2*rate.Every(contract.ReportGap), burst)
	for {
		allowance.N = 2 * contract.MaxReportBytes
		// After a failed read the scanner hands over what it has, which is only a part of a report.
		if !lines.Scan() || lines.Err() != nil {
			break
		}
		if bytes.HasPrefix(lines.Bytes(), []byte(contract.FailureLinePrefix)) {
			if err := failures.read(ctx, lines.Bytes()); err != nil {
				return err
			}
			continue
		}
		if !pace.Allow() {
			return refuse("reports come faster than a sidecar sends them")
		}
		report, err := Parse(lines.Bytes(), pod)
		if err != nil {
			return refuse(err.Error())
		}
		store(report)
		_ = conn.SetDeadline(time.Now().Add(silence))
	}
	if errors.Is(lines.Err(), bufio.ErrTooLong) {
		return refuse(fmt.Sprintf("it is longer than %d bytes", contract.MaxReportBytes))
	}
	return lines.Err()
}

// A summary is the part of a report whose change the operator acts on at once.
type summary struct {
	known    bool
	consumes bool
	// done is true once a pod has finished the last of its jobsPerPod.
	done     bool
	revision string
	gate     contract.Gate
}

func summarize(report *contract.Report) summary {
	if report == nil {
		return summary{}
	}
	total := report.Total()
	gate := report.Gate
	if gate == contract.GateRate {
		gate = contract.GateOpen // the two alternate with every job
	}
	return summary{
		known:    true,
		consumes: total.Consumers > 0 || total.Polls > 0,
		done:     gate == contract.GateExhausted && total.Held == 0,
		revision: report.Revision,
		gate:     gate,
	}
}

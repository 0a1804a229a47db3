package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"sync"
	"testing"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/amqp/codec/codectest"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/sidecartest"
	"workqueue.dev/operator/test/await"
)

// A busyWorker's socket takes nothing until its job is over.
type busyWorker struct {
	net.Conn
	jobIsOver <-chan struct{}
}

func (w busyWorker) Write([]byte) (int, error) {
	<-w.jobIsOver
	return 0, net.ErrClosed
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestABrokerThatGoesWhileTheWorkerReadsNothingIsNoCrash(t *testing.T) {
	const one = codectest.Channel(1)
	p := New("team/worker", "", slog.New(slog.DiscardHandler))
	defer p.Close()
	settings, err := flowcontrol.NewSettings(sidecartest.Settings(func(s *contract.Settings) { s.DrainTimeout = time.Hour }))
	must(t, err)
	p.Configure(settings)

	worker, toWorker := net.Pipe()
	broker, toBroker := net.Pipe()
	workerPeer := newPeer(errWorker, busyWorker{Conn: toWorker, jobIsOver: t.Context().Done()}, maxWorkerFrame)
	brokerPeer := newPeer(errBroker, toBroker, maxBrokerFrame)
	brokerPeer.heartbeat = 20 * time.Millisecond
	var session sync.WaitGroup
	t.Cleanup(session.Wait)
	session.Go(func() {
		if err := runSession(t.Context(), p, workerPeer, brokerPeer, flowcontrol.Vhost{}, nil); !errors.Is(err, errBroker) {
			t.Errorf("the session ended with %v", err)
		}
	})

	_, err = worker.Write(slices.Concat(one.Open(), one.Get(sidecartest.Tasks, 0)))
	must(t, err)
	fromSidecar := codec.NewReader(broker, codec.ReaderOptions{MaxPayload: maxBrokerFrame, BufferSize: smallBufferSize})
	for {
		f, err := fromSidecar.Next()
		must(t, err)
		if f.Method() == codec.BasicGet {
			break
		}
	}
	getOk := one.Begin(codec.BasicGetOk).LongLong(1).Octet(0).ShortString("").ShortString(sidecartest.Tasks).Long(0).End()
	_, err = broker.Write(slices.Concat(getOk, one.Header(3), one.Body("job")))
	must(t, err)
	awaitReport(t, p, func(r contract.Report) bool { return r.Total().Held == 1 })

	must(t, broker.Close())
	report := awaitReport(t, p, func(r contract.Report) bool { return r.Connections == 0 })
	if report.Crashes != 0 || report.LostJobs != 1 {
		t.Errorf("the report has %d crashes and %d lost jobs, want 0 and 1", report.Crashes, report.LostJobs)
	}
}

func awaitReport(t *testing.T, p *Proxy, matches func(contract.Report) bool) (report contract.Report) {
	t.Helper()
	await.Until(t, sidecartest.Patience, func() error {
		report = p.Report()
		if !matches(report) {
			return fmt.Errorf("the report is %+v", report)
		}
		return nil
	})
	return report
}

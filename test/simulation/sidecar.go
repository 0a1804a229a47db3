package simulation

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"time"

	"workqueue.dev/operator/internal/amqp/codec"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/sidecar/flowcontrol"
	"workqueue.dev/operator/internal/sidecar/gate"
)

const (
	// disconnectAfterDrain is how long the worker gets to exit on its SIGTERM.
	disconnectAfterDrain = 3 * time.Second
	// settingsDelay is how long new settings take from the operator to a running pod.
	settingsDelay = 700 * time.Millisecond
)

var errBrokerDown = errors.New(contract.BrokerUnreachable + ": connection refused")

// A sidecar does for the real flow control what packages proxy and server do: it moves its frames, keeps
// its time, waits for the drain and sends the reports.
type sidecar struct {
	*pod
	flow      *flowcontrol.Pod
	startedAt time.Duration
	stopped   bool
	sessions  []*session
	// handler is nil for a worker that has an AMQP client.
	handler        *handler
	handlerTrouble string

	draining, drained      bool
	wakeTimer, reportTimer *alarm
	// report is the last one that was sent.
	report *contract.Report
}

// A session is one of the worker's connections, and the sidecar's own to the broker.
type session struct {
	conn            *flowcontrol.Connection
	worker, broker  *socket
	workerHasGone   bool
	holdsUpTheDrain bool
}

func newSidecar(p *pod) *sidecar {
	s := &sidecar{pod: p, flow: flowcontrol.NewPod(namespace + "/" + p.name), startedAt: p.now}
	s.wakeTimer = newAlarm(&p.clock, func() { s.update(func() {}) })
	s.reportTimer = newAlarm(&p.clock, s.sendReport)
	s.flow.OnJobEnd(func(ended contract.Job) {
		if ended.Outcome == contract.OutcomeFailed {
			s.failureReasons[ended.Fingerprint] = ended.Reason
		}
	})
	return s
}

func (s *sidecar) start() {
	s.readSettings()
	if s.scenario.worker.style.isHandler() {
		s.handler = startHandler(s)
	}
}

func (s *sidecar) uptime() time.Duration { return s.now - s.startedAt }

// update is the only way to the flow control. It keeps the rules of that package for its caller.
func (s *sidecar) update(change func()) {
	if s.stopped {
		return
	}
	s.flow.SetTime(s.uptime())
	change()
	s.flow.Allocate()
	for _, session := range s.sessions {
		session.flush()
		if session.conn.Drained() {
			session.holdsUpTheDrain = false
		}
	}
	if wakeAt := s.flow.WakeAt(); wakeAt != gate.Never {
		s.wakeTimer.setFor(s.startedAt + wakeAt)
	}
	s.reportTimer.setForNextTick(contract.ReportGap)
	s.finishDrain()
}

func (session *session) flush() {
	conn := session.conn
	session.broker.write(conn.ToBroker)
	session.worker.write(conn.ToWorker)
	conn.ToBroker = nil
	conn.ToWorker = nil
}

func (s *sidecar) readSettings() {
	if s.operator.settings == nil {
		return
	}
	settings := must(flowcontrol.NewSettings(*s.operator.settings))
	if s.isGuarded() {
		settings.Template = s.replicaSet.template()
	}
	s.update(func() { s.flow.Configure(settings) })
}

func (s *sidecar) isGuarded() bool { return s.spec().Workers.RolloutGuard != nil }

// passesProbe is the readiness probe that a sidecar has under the rollout guard.
func (s *sidecar) passesProbe() bool {
	return !s.isGuarded() || s.report != nil && !s.report.HoldsRollout
}

// accept gives the worker's end of a new connection, and the broker's. Both are nil if the broker is down.
func (s *sidecar) accept(isHandler bool) (*socket, *brokerConnection) {
	toBroker, atBroker := s.broker.accept(s.pod)
	if toBroker == nil {
		s.update(func() { s.flow.NoteRefusal(errBrokerDown) })
		return nil, nil
	}
	atWorker, toWorker := socketPair(&s.clock, loopbackLatency)
	session := &session{worker: toWorker, broker: toBroker, holdsUpTheDrain: !s.draining}
	s.update(func() {
		vhost := flowcontrol.ResolveVhost("/", "/")
		session.conn = s.flow.Connect(flowcontrol.ConnectionOptions{Vhost: vhost, IsHandler: isHandler, NotifyToBroker: func() {}})
		s.sessions = append(s.sessions, session)
	})

	toWorker.onFrames = func(frames []byte) {
		if err := s.relay(session, frames, session.conn.FromWorker); err != nil {
			s.workerGone(session, err)
		}
	}
	toBroker.onFrames = func(frames []byte) {
		if err := s.relay(session, frames, session.conn.FromBroker); err != nil {
			s.brokerGone(session, err)
		}
	}
	toWorker.onClose = func() { s.workerGone(session, io.EOF) }
	toBroker.onClose = func() { s.brokerGone(session, io.EOF) }
	return atWorker, atBroker
}

func (s *sidecar) relay(session *session, frames []byte, handle func(codec.Frame) error) (err error) {
	s.update(func() {
		for f := range eachFrame(frames) {
			if err = handle(f); err != nil {
				break
			}
		}
		session.conn.EndBatch()
	})
	if errors.Is(err, codec.ErrMalformed) {
		panic(err)
	}
	return err
}

func (s *sidecar) workerGone(session *session, why error) {
	if session.workerHasGone {
		return
	}
	session.workerHasGone = true
	s.update(func() {
		session.conn.WorkerGone(why)
		session.conn.EndBatch()
	})
	session.worker.close()
}

// brokerGone ends the session.
func (s *sidecar) brokerGone(session *session, why error) {
	s.update(func() {
		session.conn.BrokerGone(why)
		session.conn.EndBatch()
	})
	session.broker.close()
	s.workerGone(session, io.EOF)
	s.update(func() { remove(&s.sessions, session) })
}

// drain is the sidecar's preStop hook.
func (s *sidecar) drain() {
	s.draining = true
	s.update(s.flow.Drain)
	if s.handler != nil {
		s.handler.startCalls()
	}
}

// finishDrain lets the worker's preStop hook return, once no session holds work.
func (s *sidecar) finishDrain() {
	if !s.draining || s.drained || s.flow.HasLostJobs() {
		return
	}
	if slices.ContainsFunc(s.sessions, func(session *session) bool { return session.holdsUpTheDrain }) {
		return
	}
	s.drained = true
	s.after(10*time.Millisecond, s.sendSIGTERM)
	s.after(disconnectAfterDrain, func() {
		s.update(func() {
			for _, session := range s.sessions {
				session.conn.DisconnectWorker(codec.ReplyForced, "the pod has drained and is shutting down")
				session.conn.EndBatch()
			}
		})
	})
}

func (s *sidecar) setHandlerTrouble(trouble string) {
	s.handlerTrouble = trouble
	s.reportTimer.setForNextTick(contract.ReportGap)
}

func (s *sidecar) sendReport() {
	if s.stopped {
		return
	}
	before, passedProbe := s.report, s.passesProbe()
	s.takeReport()
	if s.isGuarded() && s.passesProbe() != passedProbe {
		s.updateReadiness()
	}
	if s.recording && before != nil && restraints(before) != restraints(s.report) {
		s.log("the sidecar in %s reports %s", s.pod, restraints(s.report))
	}
	if before == nil || urgentPart(before) != urgentPart(s.report) {
		s.operator.wake()
	}
}

func (s *sidecar) takeReport() {
	s.flow.SetTime(s.uptime())
	report := s.flow.Report()
	report.Run = fmt.Sprint(int64(s.startedAt))
	report.Uptime = s.uptime()
	report.HandlerTrouble = s.handlerTrouble
	if s.drained {
		report.Gate = contract.GateDrained
	}
	s.report = &report
}

// latestReport also stands in for the reports that are repeated while nothing happens.
func (s *sidecar) latestReport() *contract.Report {
	if s.report != nil && s.uptime()-s.report.Uptime >= contract.ReportPeriod && s.reportTimer.due == never {
		s.takeReport()
	}
	return s.report
}

// gate is what the pod's sidecar last reported, or "".
func (p *pod) gate() contract.Gate {
	if p.sidecar == nil || p.sidecar.report == nil {
		return ""
	}
	return p.sidecar.report.Gate
}

func (p *pod) backsOff() bool {
	return p.gate() == contract.GateBackoff || p.gate() == contract.GateBreaker
}

// isHeldBack reports whether the sidecar gives its worker less work than the spec allows, by its own decision.
func (p *pod) isHeldBack() bool {
	return p.backsOff() || p.gate() == contract.GateCautious || p.gate() == contract.GateTimedOut
}

// restraints says what holds a pod back, for the timeline.
func restraints(report *contract.Report) string {
	total := report.Total()
	return fmt.Sprint("the gate ", urgentPart(report).gate,
		ifSo(total.Suspects > 0, fmt.Sprint(", suspects: ", total.Suspects)),
		ifSo(total.Overdue > 0, fmt.Sprint(", overdue: ", total.Overdue)),
		ifSo(report.LostJobs > 0, fmt.Sprint(", lost jobs: ", report.LostJobs)))
}

// urgentReport is the part of a report whose change wakes the operator.
type urgentReport struct {
	consumes, done bool
	revision       string
	gate           contract.Gate
}

func urgentPart(report *contract.Report) urgentReport {
	total := report.Total()
	urgent := urgentReport{consumes: total.Consumers > 0 || total.Polls > 0, revision: report.Revision, gate: report.Gate}
	urgent.done = report.Gate == contract.GateExhausted && total.Held == 0
	if urgent.gate == contract.GateRate {
		urgent.gate = contract.GateOpen
	}
	return urgent
}

func (s *sidecar) stop() {
	s.stopped = true
	for _, session := range s.sessions {
		session.worker.close()
		session.broker.close()
	}
	if s.handler != nil {
		s.handler.stop()
	}
}

package simulation

import (
	"net/http"
	"slices"
	"time"
)

// An answer is how a handler's target ends a request.
type answer struct {
	words            string
	status, exitCode int
}

var (
	answerDone = answer{words: "success", status: http.StatusOK}
	// answerFailed is a verdict on the message.
	answerFailed      = answer{words: "an error", status: http.StatusInternalServerError, exitCode: 1}
	answerUnavailable = answer{words: `"not now"`, status: http.StatusServiceUnavailable, exitCode: 75}
	// answerNotFound comes from a web service that listens before it has loaded its routes.
	answerNotFound = answer{words: "404", status: http.StatusNotFound}
	answerBrokeOff = answer{words: "no answer"}
	answerRefused  = answer{words: "no connection"}
)

// A target is the web service or the command to which a handler gives its jobs.
type target struct {
	*pod
	workerKind
	listening, dead, stopping bool
	// requests are those that it has accepted and not answered, oldest first.
	requests []*request
}

type request struct {
	*message
	// job is nil while the request waits for a thread.
	job *job
	// reply is nil once the caller has hung up.
	reply func(answer)
}

func startTarget(p *pod) *target {
	t := &target{pod: p, workerKind: p.scenario.worker}
	t.listening = t.listensEarly
	p.after(p.loadTime, func() {
		if !t.dead {
			t.listening = true
			p.programLoaded()
			t.haveHandlerNotice()
		}
	})
	t.haveHandlerNotice()
	return t
}

// haveHandlerNotice stands in for the handler's probes, which would otherwise be most of a run's events.
func (t *target) haveHandlerNotice() {
	t.after(handlerProbeDelay, func() {
		if t.sidecar != nil {
			t.sidecar.handler.probe()
		}
	})
}

// listeningTarget is nil while nothing in the pod accepts connections.
func (p *pod) listeningTarget() *target {
	if t, isTarget := p.program.(*target); isTarget && t.listening {
		return t
	}
	return nil
}

// call hands a message to the pod's target. After hangUp, reply is not called.
func (p *pod) call(m *message, reply func(answer)) (hangUp func()) {
	r := &request{message: m, reply: reply}
	t := p.listeningTarget()
	switch {
	case t == nil:
		p.answer(r, answerRefused)
	case !p.loaded:
		p.answer(r, answerNotFound)
	default:
		t.requests = append(t.requests, r)
		t.startJobs()
	}
	return func() {
		r.reply = nil
		// The runner kills a command. A web service does not notice, and goes on with the job.
		if r.job != nil && !r.job.ended && t.style == command {
			r.job.end()
			remove(&t.requests, r)
		}
	}
}

func (p *pod) answer(r *request, a answer) {
	p.after(time.Millisecond, func() {
		if r.reply == nil {
			return
		}
		if a != answerDone {
			p.log("the handler in %s gets %s for %s", p, a.words, r.message)
		}
		if a == answerFailed {
			r.verdicts++
		}
		r.reply(a)
	})
}

func (t *target) startJobs() {
	for _, r := range t.requests {
		if t.singleThreaded && len(t.jobs) > 0 {
			return
		}
		if r.job == nil {
			r.job = t.runJob(r.message, func(succeeded bool) { t.jobEnded(r, succeeded) })
		}
	}
}

func (t *target) jobEnded(r *request, succeeded bool) {
	switch {
	case succeeded:
		t.finish(r, answerDone)
	case t.failure == rejects:
		t.finish(r, answerFailed)
	case t.failure == requeues:
		t.finish(r, answerUnavailable)
	case t.failure == closesChannel, t.failure == losesProcess && t.style == command:
		t.finish(r, answerBrokeOff)
	case t.failure == losesProcess:
		// The parent keeps the socket, and starts another child.
		t.endJobs()
		t.dropRequests()
	default:
		t.exit(exitCodeKilled)
		return
	}
	if t.stopping && len(t.jobs) == 0 {
		t.exit(0)
		return
	}
	t.startJobs()
}

func (t *target) finish(r *request, a answer) {
	remove(&t.requests, r)
	t.answer(r, a)
}

func (t *target) dropRequests() {
	for _, r := range slices.Clone(t.requests) {
		t.finish(r, answerBrokeOff)
	}
}

func (t *target) terminate() {
	t.stopping = true
	t.listening = false
	if !t.finishesOnSIGTERM || len(t.jobs) == 0 {
		t.exit(0)
	}
}

func (t *target) kill() {
	t.dead = true
	t.listening = false
	t.dropRequests()
	t.haveHandlerNotice()
}

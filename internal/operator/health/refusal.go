package health

import (
	"regexp"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
	"workqueue.dev/operator/internal/operator/pods"
	"workqueue.dev/operator/internal/problem"
)

const (
	// brokerPrefix begins a Report.Refusal that is about the sidecar's connection to the broker.
	brokerPrefix = "broker: "
	// ackTimeoutWords are RabbitMQ's when it closes a channel over its ack timeout.
	ackTimeoutWords = "delivery acknowledgement on channel"
)

// objection matches the reply code with which the broker objects to a request. The codes below 400 are
// no objections: 320 is that of a shutdown, or of an administrator who closes a connection.
var objection = regexp.MustCompile(`\b[45]\d\d [A-Z_]{4}`)

// isLostConnection tells whether a Report.Refusal is about the network or the broker, and not about the worker.
func isLostConnection(refusal string) bool {
	if strings.Contains(refusal, contract.BrokerUnreachable) {
		return true
	}
	return strings.HasPrefix(refusal, brokerPrefix) && !objection.MatchString(refusal)
}

// mostlyCutOff returns one of the pods that a refusal keeps from working, if most are, and otherwise nil.
func mostlyCutOff(in Input, live pods.List) *pods.Pod {
	haveTried := live.Where(func(p *pods.Pod) bool { return p.Report != nil && (p.Report.Refusal != "" || p.TakesWork) })
	cutOff := haveTried.Majority(func(p *pods.Pod) bool {
		persists := p.Report.Refusals > 1 || pods.Lasted(p.TroubledSince, reconnectTime, in.Now)
		return !p.TakesWork && persists
	})
	if cutOff == nil {
		return nil
	}
	return cutOff[0]
}

// workerRefused leaves out a worker that has given up while the queues are empty. That holds nothing up,
// and its pod is replaced once a message comes.
func workerRefused(in Input, live pods.List, timers *progress) problem.Problem {
	pod := mostlyCutOff(in, live)
	if pod != nil && timers.isQuiet(in.Now) && pods.Lasted(pod.RefusedAt, quietTime, in.Now) {
		return problem.Problem{}
	}
	return describeRefusal(pod)
}

// describeRefusal gives no problem for a nil pod.
func describeRefusal(pod *pods.Pod) problem.Problem {
	if pod == nil {
		return problem.Problem{}
	}
	refusal := asClause(pod.Report.Refusal)
	if protocol, isWrong := strings.CutPrefix(refusal, contract.WrongProtocol+": "); isWrong {
		return problem.New(v1alpha1.ReasonWorkerRefused,
			"The worker in pod %s speaks %s, but the sidecar takes only AMQP 0-9-1 without TLS. "+
				"Have it connect that way, or remove spec.workers.sidecar.", pod.Name, protocol)
	}
	if _, why, unreachable := strings.Cut(refusal, contract.BrokerUnreachable+": "); unreachable {
		return problem.New(v1alpha1.ReasonConnectionLost,
			"Pod %s cannot reach the broker: %s. Check that the broker is up, and that the network lets the pods reach it.", pod.Name, why)
	}
	if isLostConnection(refusal) {
		return problem.New(v1alpha1.ReasonConnectionLost,
			"Pod %s has lost its connection to the broker (%s), and has yet to consume again. "+
				"Check that the broker is up, and that the worker reconnects.", pod.Name, strings.TrimPrefix(refusal, brokerPrefix))
	}
	if strings.Contains(refusal, ackTimeoutWords) {
		return problem.New(v1alpha1.ReasonWorkerRefused,
			"The broker has closed a channel of pod %s because a job outlasted the ack timeout, and the worker has yet to consume again. "+
				"Set spec.queue.ackTimeout above your longest job, and check that the worker reconnects.", pod.Name)
	}
	return problem.New(v1alpha1.ReasonWorkerRefused,
		"The broker refuses the worker in pod %s: %s. Fix what it names in the worker or its credentials.", pod.Name, refusal)
}

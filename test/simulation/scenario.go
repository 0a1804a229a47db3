package simulation

import (
	"encoding/json"
	"fmt"
	"strings"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

const namespace, workQueueName = "team", "tasks"

// queueNames are those of the main queue, and of the extra one that some scenarios have.
var queueNames = []string{workQueueName, "extra"}

// A scenario is all that a seed decides before the run begins.
type scenario struct {
	broker  brokerKind
	worker  workerKind
	traffic traffic
	// spec is the WorkQueue's first, and replicas the Deployment's.
	spec     v1alpha1.WorkQueueSpec
	replicas int32
	// podStartTime is about how long a pod takes until its containers run.
	podStartTime time.Duration
	// podStartSpread is from the quickest start to the slowest. If it is 0, that is as long as podStartTime.
	podStartSpread time.Duration
	messages       []*message
	faults         []fault
}

func (s *scenario) hasSidecar() bool { return s.spec.Workers.EffectiveSidecar() != nil }

type brokerVersion string

const (
	rabbitMQ313 brokerVersion = "3.13"
	rabbitMQ42  brokerVersion = "4.2"
	rabbitMQ43  brokerVersion = "4.3"
)

type brokerKind struct {
	version brokerVersion
	quorum  bool
	latency time.Duration
	// behindNAT is true if the broker does not see the pods' own addresses.
	behindNAT bool
}

func (k brokerKind) hasAckTimeout() bool { return k.quorum || k.version != rabbitMQ43 }

// A style is how a worker takes its messages.
type style string

const (
	oneAtATime      style = "runs one job at a time"
	pool            style = "has a pool of threads"
	severalChannels style = "has a channel for each thread"
	polling         style = "polls"
	batchAcks       style = "acks in batches"
	noAck           style = "consumes with no-ack"
	earlyAck        style = "acks before each job"
	webService      style = "is a web service behind a handler"
	command         style = "is a command behind a handler"
)

func (s style) isHandler() bool { return s == webService || s == command }

// blocks reports whether a job keeps the worker from doing anything else.
func (s style) blocks() bool { return s == oneAtATime || s == polling || s == batchAcks || s == noAck }

// A failure is what a worker does when a job goes wrong. The words in brackets are for a handler's target.
type failure string

const (
	rejects            failure = "rejects it (500, exit code 1)"
	requeues           failure = "nacks it with requeue (503, exit code 75)"
	rejectsWithRequeue failure = "rejects it with requeue"
	exits              failure = "is killed, with its container"
	closesAndExits     failure = "closes its connection and exits"
	losesProcess       failure = "loses its process, which a parent starts again"
	closesChannel      failure = "closes the channel (the HTTP connection)"
	breaksChannel      failure = "makes the broker close the channel"
	reconnects         failure = "closes its connection and reconnects"
	hangs              failure = "hangs"
)

// A disconnectHabit is what a worker does when it loses its connection, or cannot get one.
type disconnectHabit string

const (
	reconnectsLater   disconnectHabit = "reconnects"
	exitsOnDisconnect disconnectHabit = "exits"
	neverReconnects   disconnectHabit = "stays, and never reconnects"
)

type workerKind struct {
	style style
	// prefetchPerSlot is what it asks of basic.qos, and 0 if it does not.
	prefetchPerSlot int
	pollInterval    time.Duration
	// holdsForLater is true if it keeps a message unacked until it is due, and raises its prefetch meanwhile.
	holdsForLater bool
	usesETAHeader bool

	failure failure
	// failsAtOnce is true if a job that is going to fail does so in its first second, and not at its end.
	failsAtOnce bool
	// retryDelay is how long it waits after it has ended a channel or a connection over a failure.
	retryDelay time.Duration

	onDisconnect   disconnectHabit
	reconnectDelay time.Duration

	// loadTime is from the container's start until it can take a job, and laterLoadTime that of all pods but the first.
	loadTime, laterLoadTime time.Duration
	hasReadinessProbe       bool
	// probesConsumers is true for a liveness probe that asks whether the queue has a consumer.
	probesConsumers   bool
	finishesOnSIGTERM bool

	// recyclesAfter is the number of jobs after which its process ends, or 0.
	recyclesAfter               int
	closesOnRecycle, supervised bool

	// These two are for a web service.
	listensEarly, singleThreaded bool
}

func (k workerKind) loadTimeOf(podNumber int) time.Duration {
	if podNumber == 1 {
		return k.loadTime
	}
	return k.laterLoadTime
}

func (k workerKind) timeToFail(m *message) time.Duration {
	// A worker with no sidecar can fail in a loop, and a quicker one would only make the run longer.
	const quickest = 300 * time.Millisecond
	if k.failsAtOnce {
		return quickest
	}
	return max(m.jobTime, quickest)
}

type arrivals string

const (
	allAtOnce arrivals = "at once"
	steadily  arrivals = "steadily"
	inBursts  arrivals = "in bursts, with silence between"
)

type looks string

const (
	withIDs    looks = "ids, and bodies of many sizes"
	sameSize   looks = "no properties, and different bodies of one size"
	sameBodies looks = "no properties, and identical bodies, but for the poison ones"
)

type traffic struct {
	count    int
	arrivals arrivals
	// span is from the first message to about the last.
	span  time.Duration
	looks looks
	// jobTime is the usual one, and longestJob that of any message.
	jobTime, longestJob time.Duration
	// ttl is the queue's messageTTL, or 0.
	ttl    time.Duration
	poison int
	queues int
	// goesOn is true if a good message comes now and then for as long as a poison one is left.
	goesOn bool
}

// String says it all in words.
func (s *scenario) String() string {
	var b strings.Builder
	queueType := "classic"
	if s.broker.quorum {
		queueType = "quorum"
	}
	fmt.Fprintf(&b, "Broker:   RabbitMQ %s, %s queue%s\n", s.broker.version, queueType, ifSo(s.broker.behindNAT, ", behind a NAT"))
	fmt.Fprintf(&b, "Worker:   %s\n", s.worker)
	t := s.traffic
	fmt.Fprintf(&b, "Messages: %d come %s, with %s. A job takes about %s, at most %s. %d are poison%s.\n",
		t.count, t.arrivals, t.looks, t.jobTime, t.longestJob, t.poison, ifSo(t.goesOn, ", and a trickle follows while any is left"))
	spec := strings.NewReplacer(`"targetRef":{"name":""},`, "", `"broker":{"secretRef":{"name":""}},`, "", `"`, "").Replace(string(must(json.Marshal(s.spec))))
	fmt.Fprintf(&b, "Spec:     %s\n", spec)
	fmt.Fprintf(&b, "Pods:     %d at first. Each starts in about %s.\n", s.replicas, s.podStartTime)
	for _, f := range s.faults {
		fmt.Fprintf(&b, "At %s: %s\n", f.at, f)
	}
	return b.String()
}

func (k workerKind) String() string {
	speaksAMQP := !k.style.isHandler()
	sentences := []string{
		fmt.Sprintf("It %s%s", k.style, ifSo(k.style == polling, fmt.Sprint(" every ", k.pollInterval))),
		ifSo(speaksAMQP && k.style != polling, fmt.Sprintf("It asks for a prefetch of %d for each slot", k.prefetchPerSlot)),
		ifSo(k.holdsForLater, "It holds messages for later"+ifSo(k.usesETAHeader, ", by their eta header")),
		fmt.Sprintf("When a job fails%s, it %s", ifSo(k.failsAtOnce, ", which it does at once"), k.failure),
		ifSo(speaksAMQP, fmt.Sprintf("Without a connection it %s%s",
			k.onDisconnect, ifSo(k.onDisconnect == reconnectsLater, fmt.Sprint(" after ", k.reconnectDelay)))),
		fmt.Sprintf("It loads in %s, and in later pods in %s", k.loadTime, k.laterLoadTime),
		ifSo(k.hasReadinessProbe, "It has a readiness probe"),
		ifSo(k.probesConsumers, "Its liveness probe counts consumers"),
		ifSo(k.finishesOnSIGTERM, "It finishes its jobs on SIGTERM"),
		ifSo(k.recyclesAfter > 0, fmt.Sprintf("It exits after %d jobs%s%s",
			k.recyclesAfter, ifSo(!k.closesOnRecycle, ", without closing"), ifSo(k.supervised, ", under a supervisor"))),
		ifSo(k.listensEarly, "It listens before it has loaded"),
		ifSo(k.singleThreaded, "It has a single thread"),
	}
	var text string
	for _, sentence := range sentences {
		text += ifSo(sentence != "", sentence+". ")
	}
	return strings.TrimSpace(text)
}

func ifSo(condition bool, text string) string {
	if condition {
		return text
	}
	return ""
}

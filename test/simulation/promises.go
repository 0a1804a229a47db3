package simulation

import (
	"fmt"
	"time"

	"workqueue.dev/operator/internal/contract"
)

// A Promise is something that the product says will hold, whatever the worker and the faults.
type Promise string

// These are the five promises. The last two are in halves, since a waiver may be for only one.
const (
	nothingIsLost   Promise = "every message ends up done, dead or in a queue"
	noGoodOneFails  Promise = "no good message fails without a verdict"
	noJobIsCutOff   Promise = "no running job gets SIGTERM within drainTimeout, unless it has passed its timeout"
	goodOnesGetDone Promise = "soon after the last fault, every good message is done"
	poisonOnesDie   Promise = "soon after the last fault, every poison message is dead"
	readyTurnsFalse Promise = "Ready turns false when messages wait and nothing finishes"
	readyTurnsTrue  Promise = "Ready turns true again afterwards"
)

// These follow from the rules for acting on a suspicion. Breaking one does harm that the five would miss.
const (
	slotsStayTaken   Promise = "a job that may still be running keeps its slot"
	healthyPodsStay  Promise = "a healthy pod is replaced once at most"
	podsMayReconnect Promise = "a healthy pod gets time to reconnect after the broker has returned"
	podsAreAdded     Promise = "pods are added while good messages wait and jobs succeed"
	podsBackOff      Promise = "in an outage, a pod tries only one message now and then"
	restraintsShow   Promise = "the status shows each pod that is held back"
	runsOn           Promise = "the product neither panics, spins nor breaks the protocol"
)

// These are the rollout guard's.
const (
	goodReleasesGoOn Promise = "a good release is never halted, and is rolled out in the end"
	badReleasesStop  Promise = "a release that fails every job does not pass the guard"
)

// A Violation is a broken promise.
type Violation struct {
	Promise Promise
	// Detail says how, in words that are the same for all violations of one kind.
	Detail string

	at time.Duration
	// These are what it is about, and any may be nil.
	message *message
	pod     *pod
	job     *job
	// reason is why the sidecar failed the message, if it did.
	reason contract.FailureReason
}

func (v *Violation) String() string {
	var subject string
	if v.message != nil {
		subject += fmt.Sprintf(", for %s", v.message)
	}
	if v.pod != nil {
		subject += fmt.Sprintf(", in %s", v.pod)
	}
	return fmt.Sprintf("Broken at %.3fs%s: %s.\n%s.", v.at.Seconds(), subject, v.Promise, v.Detail)
}

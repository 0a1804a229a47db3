package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

// KEDA's defaults.
const (
	kedaMaxReplicas = 100
	kedaQueueLength = 20
	kedaCalculation = "max"
	// kedaCooldownSeconds is also the default of the HPA's scale-down window.
	kedaCooldownSeconds = 300
)

const kedaAnnotationPrefix = "autoscaling.keda.sh/"

// scalerSpec is the fields that ScaledObjects and ScaledJobs have in common.
type scalerSpec struct {
	MinReplicas int32             `json:"minReplicaCount"`
	MaxReplicas *int32            `json:"maxReplicaCount"`
	Triggers    []json.RawMessage `json:"triggers"`
}

// draftScaler returns a draft with queues and scaling, but no workers yet. It returns nil if there is
// no queue. The calculation is how KEDA combines several triggers, or "" for its default.
func draftScaler(o *object, spec scalerSpec, r resolver, calculation string) (*draft, error) {
	scaling := &v1alpha1.Scaling{}
	scaling.MaxReplicas = clamp(o, "spec.maxReplicaCount", ptr.Deref(spec.MaxReplicas, kedaMaxReplicas), 1, maxReplicas)
	scaling.MinReplicas = clamp(o, "spec.minReplicaCount", spec.MinReplicas, 0, scaling.MaxReplicas)
	triggers, err := readTriggers(o, r, spec.Triggers, scaling)
	if err != nil {
		return nil, err
	}
	if len(triggers) == 0 {
		o.warn("not imported: it has no rabbitmq trigger that a WorkQueue can stand for.")
		return nil, nil
	}

	d := newDraft(o, "", triggers[0].connection.vhost)
	d.connection = triggers[0].connection
	d.wq.Spec.Scaling = scaling
	d.wq.Spec.Suspend = readPauseAnnotations(o)
	setScalingTarget(o, scaling, triggers)
	used := setQueues(d, triggers)
	warnThatDemandAddsUp(o, scaling, used, cmp.Or(calculation, kedaCalculation))
	return d, nil
}

// setQueues makes the first named queue the main one, and the others extra queues. It returns one
// trigger for each queue or pattern that it has used.
func setQueues(d *draft, triggers []*trigger) (used []*trigger) {
	spec := &d.wq.Spec
	for _, t := range triggers {
		isRepeat := slices.ContainsFunc(used, func(earlier *trigger) bool { return earlier.queue == t.queue })
		switch {
		case isRepeat:
			continue
		case t.queue.Name != "" && spec.Queue.Name == "":
			spec.Queue.Name = t.queue.Name
		case len(spec.Scaling.ExtraQueues) == maxExtraQueues:
			d.source.warn("%s is not carried over: a WorkQueue has at most %d extraQueues.", t.path, maxExtraQueues)
			continue
		default:
			spec.Scaling.ExtraQueues = append(spec.Scaling.ExtraQueues, t.queue)
		}
		used = append(used, t)
	}

	if spec.Queue.Name == "" {
		spec.Queue.Name = "workqueue." + truncateName(d.wq.Name, maxNamePrefix)
		d.source.warn("a WorkQueue has a main queue beside its patterns, so it declares %q, which stays empty. "+
			"If the workers always consume some queue, put that in spec.queue.name.", spec.Queue.Name)
	}
	return used
}

// setScalingTarget sets messagesPerPod or targetWait. Of several values it takes the one that gives the most pods.
func setScalingTarget(o *object, scaling *v1alpha1.Scaling, triggers []*trigger) {
	valuesByMode := map[string][]float64{}
	for _, t := range triggers {
		valuesByMode[t.mode] = append(valuesByMode[t.mode], t.value)
	}
	lengths := valuesByMode[modeQueueLength]
	times := valuesByMode[modeConsumptionTime]

	instead := "pods follow the arrivals and the time that a job takes. Set workers.concurrency to the jobs that a pod runs at once"
	switch {
	case len(lengths) > 0:
		perPod := int32(min(max(slices.Min(lengths), 1), math.MaxInt32))
		scaling.MessagesPerPod = &perPod
		instead = "messagesPerPod decides"
		if slices.ContainsFunc(lengths, func(length float64) bool { return length != float64(perPod) }) {
			o.warn("messagesPerPod is one whole number, so the triggers' values %v become %d.", lengths, perPod)
		}
	case len(times) > 0:
		seconds := clamp(o, "the expected consumption time", slices.Min(times), time.Millisecond.Seconds(), maxSeconds)
		scaling.TargetWait = formatDuration(time.Duration(seconds * float64(time.Second)).Round(time.Millisecond))
		instead = fmt.Sprintf("with targetWait: %s, %s", scaling.TargetWait, instead)
	}

	for _, t := range triggers {
		if t.mode != modeQueueLength {
			o.warn("%s has the mode %s, which is not carried over: %s.", t.path, t.mode, instead)
		}
	}
}

// warnThatDemandAddsUp says how many more pods there can be than KEDA ran. The difference is largest
// when each queue is at its trigger's value.
func warnThatDemandAddsUp(o *object, scaling *v1alpha1.Scaling, triggers []*trigger, calculation string) {
	if len(triggers) <= 1 || calculation == "sum" {
		return
	}
	var factor float64
	for _, t := range triggers {
		if t.mode == modeQueueLength {
			factor += t.value / float64(*scaling.MessagesPerPod)
		} else {
			factor++
		}
	}
	o.warn("the demand of its %d triggers adds up, where KEDA took the %s. While all are busy there are up to %.3g times as many pods, "+
		"though never more than %d.", len(triggers), calculation, factor, scaling.MaxReplicas)
}

// readPauseAnnotations reports whether KEDA's annotations pause the object, and warns of each one that has an effect.
func readPauseAnnotations(o *object) (paused bool) {
	for _, key := range slices.Sorted(maps.Keys(o.Metadata.Annotations)) {
		name, isKEDAs := strings.CutPrefix(key, kedaAnnotationPrefix)
		if !isKEDAs {
			continue
		}
		// KEDA takes a value that is not a boolean for true. The value of paused-replicas is a number, and may be 0.
		value, err := strconv.ParseBool(string(o.Metadata.Annotations[key]))
		isFalse := err == nil && !value
		if isFalse && name != "paused-replicas" {
			continue
		}

		if name == "paused" || name == "paused-replicas" {
			paused = true
			o.warn("%s becomes suspend: true, which leaves the replicas as they are, and also declares nothing until you resume.", key)
		} else {
			o.warn("the annotation %s is not carried over.", key)
		}
	}
	return paused
}

package migrate

import (
	"cmp"
	"fmt"
	"math"
	"slices"
	"time"

	"workqueue.dev/operator/api/v1alpha1"
)

// consume makes the first named queue the main one, and the others extra queues. It gives one
// trigger for each that it took.
func (d *draft) consume(triggers []*trigger) (taken []*trigger) {
	o, scaling := d.source, d.Spec.Scaling
	for _, t := range triggers {
		switch {
		case slices.ContainsFunc(taken, func(earlier *trigger) bool { return earlier.queues == t.queues }):
			continue
		case t.queues.Name != "" && d.Spec.Queue.Name == "":
			d.Spec.Queue.Name = t.queues.Name
		case len(scaling.ExtraQueues) == maxExtraQueues:
			o.warn("%s is not carried over: a WorkQueue has at most %d extraQueues.", t.path, maxExtraQueues)
			continue
		default:
			scaling.ExtraQueues = append(scaling.ExtraQueues, t.queues)
		}
		taken = append(taken, t)
	}
	if d.Spec.Queue.Name == "" {
		d.Spec.Queue.Name = "workqueue." + stem(d.Name)
		o.warn("a WorkQueue has a main queue beside its patterns, so it declares %q, which stays empty. If the workers always consume some queue, put that in spec.queue.name.",
			d.Spec.Queue.Name)
	}
	return taken
}

// aim sets the target. Of several it takes the one that gives the most pods.
func aim(o *object, scaling *v1alpha1.Scaling, triggers []*trigger) {
	values := map[string][]float64{}
	for _, t := range triggers {
		values[t.mode] = append(values[t.mode], t.value)
	}
	instead := "pods follow the arrivals and the time that a job takes. Set workers.concurrency to the jobs that a pod runs at once"
	if lengths := values[modeLength]; len(lengths) > 0 {
		perPod := int32(min(max(slices.Min(lengths), 1), math.MaxInt32))
		scaling.MessagesPerPod, instead = &perPod, "messagesPerPod decides"
		if slices.Min(lengths) != float64(perPod) || slices.Max(lengths) != float64(perPod) {
			o.warn("messagesPerPod is one whole number, so the triggers' values %v become %d.", lengths, perPod)
		}
	} else if times := values[modeConsumptionTime]; len(times) > 0 {
		seconds := within(o, "the expected consumption time", slices.Min(times), 0.001, maxSeconds)
		scaling.TargetWait = duration(time.Duration(math.Round(seconds*1000)) * time.Millisecond)
		instead = fmt.Sprintf("with targetWait: %s, %s", scaling.TargetWait, instead)
	}
	for _, t := range triggers {
		if t.mode != modeLength {
			o.warn("%s has the mode %s, which is not carried over: %s.", t.path, t.mode, instead)
		}
	}
}

// warnOfTheSum says how many more pods there can be than KEDA ran, which is when each queue is at its trigger's value.
func warnOfTheSum(o *object, scaling *v1alpha1.Scaling, triggers []*trigger, kedaTook string) {
	if len(triggers) < 2 || kedaTook == "sum" {
		return
	}
	var times float64
	for _, t := range triggers {
		if t.mode == modeLength {
			times += t.value / float64(*scaling.MessagesPerPod)
		} else {
			times++
		}
	}
	o.warn("the demand of its %d triggers adds up, where KEDA took the %s. While all are busy there are up to %.3g times as many pods, though never more than %d.",
		len(triggers), cmp.Or(kedaTook, "max"), times, scaling.MaxReplicas)
}

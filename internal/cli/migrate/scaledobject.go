package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
)

// KEDA's defaults.
const (
	kedaMaxReplicas = 100
	kedaCooldown    = 300 // also the HPA's scale-down window
	kedaQueueLength = 20
)

const (
	annotationPrefix = "autoscaling.keda.sh/"
	// maxDeploymentName leaves room for the suffix of the workers' Secret.
	maxDeploymentName = 240
)

// A scaler is what ScaledObjects and ScaledJobs have in common.
type scaler struct {
	Min      int32             `json:"minReplicaCount"`
	Max      *int32            `json:"maxReplicaCount"`
	Triggers []json.RawMessage `json:"triggers"`
}

type scaledObjectSpec struct {
	scaler
	Target struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Name       string `json:"name"`
		Container  string `json:"envSourceContainerName"`
	} `json:"scaleTargetRef"`
	Idle     *int32 `json:"idleReplicaCount"`
	Cooldown *int32 `json:"cooldownPeriod"`
	Fallback struct {
		Replicas int32  `json:"replicas"`
		Behavior string `json:"behavior"`
	} `json:"fallback"`
	Advanced struct {
		Restore bool `json:"restoreToOriginalReplicaCount"`
		// An object that KEDA has written has it, empty.
		Modifiers map[string]json.RawMessage `json:"scalingModifiers"`
		HPA       struct {
			Behavior struct {
				ScaleDown struct {
					Window *int32 `json:"stabilizationWindowSeconds"`
				} `json:"scaleDown"`
			} `json:"behavior"`
		} `json:"horizontalPodAutoscalerConfig"`
	} `json:"advanced"`
}

// draft has the queues and the scaling, and no workers yet. It is nil if there is no queue.
// Of several triggers KEDA takes the max, unless kedaTook says otherwise.
func (spec scaler) draft(o *object, s scope, kedaTook string) (*draft, error) {
	scaling := &v1alpha1.Scaling{MaxReplicas: within(o, "spec.maxReplicaCount", ptr.Deref(spec.Max, kedaMaxReplicas), 1, maxReplicas)}
	scaling.MinReplicas = within(o, "spec.minReplicaCount", spec.Min, 0, scaling.MaxReplicas)
	triggers, err := readTriggers(o, s, spec.Triggers, scaling)
	if err != nil {
		return nil, err
	}
	if len(triggers) == 0 {
		o.warn("not imported: it has no rabbitmq trigger that a WorkQueue can stand for.")
		return nil, nil
	}
	d := newDraft(o, "", triggers[0].login.vhost)
	d.login, d.Spec.Scaling, d.Spec.Suspend = triggers[0].login, scaling, paused(o)
	aim(o, scaling, triggers)
	warnOfTheSum(o, scaling, d.consume(triggers), kedaTook)
	return d, nil
}

// fromScaledObject gives nil for one that no WorkQueue can stand for.
func fromScaledObject(in input, o *object) (*draft, error) {
	var spec scaledObjectSpec
	unread, err := o.decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	target := spec.Target
	if cmp.Or(target.Kind, "Deployment") != "Deployment" || cmp.Or(target.APIVersion, "apps/v1") != "apps/v1" {
		o.warn("not imported: it scales a %s of %s, and a WorkQueue scales only a Deployment.",
			cmp.Or(target.Kind, "Deployment"), cmp.Or(target.APIVersion, "apps/v1"))
		return nil, nil
	}
	if !isName(target.Name) || len(target.Name) > maxDeploymentName || len(target.Container) > validation.DNS1123LabelMaxLength {
		return nil, errors.New("spec.scaleTargetRef must have the name of a Deployment, and may have that of a container")
	}
	s := scope{in: in, namespace: o.Metadata.Namespace, owner: fmt.Sprintf("Deployment %q", target.Name), container: target.Container}
	if deployment := in.find(kindDeployment, s.namespace, target.Name); deployment != nil {
		var spec struct{ Template json.RawMessage }
		_ = json.Unmarshal(deployment.Spec, &spec) // its variables then stay unknown
		s.template = spec.Template
	}
	d, err := spec.draft(o, s, "")
	if d == nil {
		return nil, err
	}
	d.Spec.Workers = &v1alpha1.Workers{TargetRef: v1alpha1.TargetReference{Name: target.Name}, Container: target.Container}
	d.Spec.Scaling.MinReplicas = spec.floor(o, d.Spec.Scaling.MinReplicas)
	d.Spec.Scaling.ScaleDownDelay = spec.scaleDownDelay(o)
	d.Spec.Scaling.FallbackReplicas = spec.fallback(o, d.Spec.Scaling.MaxReplicas)

	if spec.Advanced.Restore {
		o.warn("spec.advanced.restoreToOriginalReplicaCount makes KEDA resize the Deployment when this object is deleted. Set it to false first.")
	}
	if len(spec.Advanced.Modifiers) > 0 {
		unread = append(unread, "spec.advanced.scalingModifiers")
	}
	o.warnUnread(unread)
	return d, nil
}

func (spec scaledObjectSpec) floor(o *object, least int32) int32 {
	if spec.Idle != nil && *spec.Idle < least {
		idle := max(*spec.Idle, 0)
		o.warn("spec.idleReplicaCount becomes minReplicas: %d. There is no second floor, so a little work gets fewer pods than the %d of spec.minReplicaCount.",
			idle, least)
		least = idle
	}
	return least
}

// scaleDownDelay stands for two settings: the cooldown before zero, and the HPA's window before any other step.
func (spec scaledObjectSpec) scaleDownDelay(o *object) v1alpha1.Duration {
	cooldown, window := spec.Cooldown, spec.Advanced.HPA.Behavior.ScaleDown.Window
	if cooldown != nil && spec.Min > 0 && spec.Idle == nil {
		o.warn("spec.cooldownPeriod is not carried over: KEDA uses it only on the way to zero, which spec.minReplicaCount rules out.")
		cooldown = nil
	}
	delay := ptr.Deref(cmp.Or(cooldown, window), kedaCooldown)
	if cooldown != nil && window != nil && *cooldown != *window {
		delay = max(*cooldown, *window)
		o.warn("spec.cooldownPeriod (%d) and the scale-down stabilizationWindowSeconds (%d) become one scaleDownDelay, the longer.", *cooldown, *window)
	}
	return duration(time.Duration(within(o, "the scale-down delay in seconds", delay, 0, maxSeconds)) * time.Second)
}

// duration writes 5m, not 5m0s.
func duration(d time.Duration) v1alpha1.Duration {
	return v1alpha1.Duration(strings.NewReplacer("h0m0s", "h", "m0s", "m").Replace(d.String()))
}

func (spec scaledObjectSpec) fallback(o *object, most int32) int32 {
	switch fallback := spec.Fallback; {
	case fallback.Behavior == "currentReplicas":
		return 0
	case fallback.Behavior == "currentReplicasIfLower", fallback.Behavior == "scalingModifiers":
		o.warn("spec.fallback is not carried over: while the broker cannot be read, the pods stay as they are.")
		return 0
	case fallback.Behavior != "currentReplicasIfHigher" && fallback.Replicas > 0:
		o.warn("spec.fallback.replicas becomes a floor: no pod is removed while the broker cannot be read.")
	}
	return within(o, "spec.fallback.replicas", spec.Fallback.Replicas, 0, most)
}

func paused(o *object) (suspend bool) {
	for _, key := range slices.Sorted(maps.Keys(o.Metadata.Annotations)) {
		name, ofKEDA := strings.CutPrefix(key, annotationPrefix)
		// KEDA takes a value that is not a boolean for true.
		on, err := strconv.ParseBool(string(o.Metadata.Annotations[key]))
		switch {
		case !ofKEDA, name != "paused-replicas" && err == nil && !on:
		case name == "paused", name == "paused-replicas":
			suspend = true
			o.warn("%s becomes suspend: true, which leaves the replicas as they are, and also declares nothing until you resume.", key)
		default:
			o.warn("the annotation %s is not carried over.", key)
		}
	}
	return suspend
}

package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"

	"workqueue.dev/operator/api/v1alpha1"
)

type scaledObjectSpec struct {
	scalerSpec
	Target struct {
		APIVersion string `json:"apiVersion"`
		Kind       string `json:"kind"`
		Name       string `json:"name"`
		Container  string `json:"envSourceContainerName"`
	} `json:"scaleTargetRef"`
	IdleReplicas    *int32 `json:"idleReplicaCount"`
	CooldownSeconds *int32 `json:"cooldownPeriod"`
	Fallback        struct {
		Replicas int32  `json:"replicas"`
		Behavior string `json:"behavior"`
	} `json:"fallback"`
	Advanced struct {
		RestoreReplicas bool `json:"restoreToOriginalReplicaCount"`
		// ScalingModifiers is listed so that it gets no warning when empty, as KEDA itself writes it.
		ScalingModifiers map[string]json.RawMessage `json:"scalingModifiers"`
		HPA              struct {
			Behavior struct {
				ScaleDown struct {
					WindowSeconds *int32 `json:"stabilizationWindowSeconds"`
				} `json:"scaleDown"`
			} `json:"behavior"`
		} `json:"horizontalPodAutoscalerConfig"`
	} `json:"advanced"`
}

// draftScaledObject returns nil for a ScaledObject that no WorkQueue can stand for.
func draftScaledObject(in input, o *object) (*draft, error) {
	var spec scaledObjectSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	target := spec.Target
	targetKind := cmp.Or(target.Kind, "Deployment")
	targetVersion := cmp.Or(target.APIVersion, "apps/v1")
	if targetKind != "Deployment" || targetVersion != "apps/v1" {
		o.warn("not imported: it scales a %s of %s, and a WorkQueue scales only a Deployment.", targetKind, targetVersion)
		return nil, nil
	}
	validName := isObjectName(target.Name) && len(target.Name) <= maxDeploymentName
	if !validName || len(target.Container) > validation.DNS1123LabelMaxLength {
		return nil, errors.New("spec.scaleTargetRef must have the name of a Deployment, and may have that of a container")
	}

	r := resolver{
		in:          in,
		namespace:   o.Metadata.Namespace,
		workload:    fmt.Sprintf("Deployment %q", target.Name),
		podTemplate: findPodTemplate(in, o.Metadata.Namespace, target.Name),
		container:   target.Container,
	}
	d, err := draftScaler(o, spec.scalerSpec, r, "")
	if d == nil {
		return nil, err
	}
	d.wq.Spec.Workers = &v1alpha1.Workers{TargetRef: v1alpha1.TargetReference{Name: target.Name}, Container: target.Container}
	scaling := d.wq.Spec.Scaling
	scaling.MinReplicas = spec.minReplicas(o, scaling.MinReplicas)
	scaling.ScaleDownDelay = spec.scaleDownDelay(o)
	scaling.FallbackReplicas = spec.fallbackReplicas(o, scaling.MaxReplicas)

	if spec.Advanced.RestoreReplicas {
		o.warn("spec.advanced.restoreToOriginalReplicaCount makes KEDA resize the Deployment when this object is deleted. " +
			"Set it to false first.")
	}
	if len(spec.Advanced.ScalingModifiers) > 0 {
		ignored = append(ignored, "spec.advanced.scalingModifiers")
	}
	o.warnOfIgnoredFields(ignored)
	return d, nil
}

// findPodTemplate returns nil if the Deployment is not in the input or cannot be read.
func findPodTemplate(in input, namespace, name string) json.RawMessage {
	deployment := in.find(kindDeployment, namespace, name)
	if deployment == nil {
		return nil
	}
	var spec struct{ Template json.RawMessage }
	_ = json.Unmarshal(deployment.Spec, &spec)
	return spec.Template
}

// minReplicas returns the lower of KEDA's two minimums: one for when there is work, and one for when there is none.
func (spec scaledObjectSpec) minReplicas(o *object, withWork int32) int32 {
	if spec.IdleReplicas == nil || *spec.IdleReplicas >= withWork {
		return withWork
	}
	idle := max(*spec.IdleReplicas, 0)
	o.warn("spec.idleReplicaCount becomes minReplicas: %d. There is no second floor, "+
		"so a little work gets fewer pods than the %d of spec.minReplicaCount.", idle, withWork)
	return idle
}

// scaleDownDelay stands for two settings: KEDA's cooldown before zero, and the HPA's window before any other step.
func (spec scaledObjectSpec) scaleDownDelay(o *object) v1alpha1.Duration {
	cooldown := spec.CooldownSeconds
	window := spec.Advanced.HPA.Behavior.ScaleDown.WindowSeconds
	neverReachesZero := spec.MinReplicas > 0 && spec.IdleReplicas == nil
	if cooldown != nil && neverReachesZero {
		o.warn("spec.cooldownPeriod is not carried over: KEDA uses it only on the way to zero, which spec.minReplicaCount rules out.")
		cooldown = nil
	}

	var seconds int32
	switch {
	case cooldown != nil && window != nil:
		seconds = max(*cooldown, *window)
		if *cooldown != *window {
			o.warn("spec.cooldownPeriod (%d) and the scale-down stabilizationWindowSeconds (%d) become one scaleDownDelay, the longer.",
				*cooldown, *window)
		}
	case cooldown != nil:
		seconds = *cooldown
	case window != nil:
		seconds = *window
	default:
		seconds = kedaCooldownSeconds
	}
	seconds = clamp(o, "the scale-down delay in seconds", seconds, 0, maxSeconds)
	return formatDuration(time.Duration(seconds) * time.Second)
}

// fallbackReplicas converts KEDA's fallback. A WorkQueue's works as KEDA's currentReplicasIfHigher does.
func (spec scaledObjectSpec) fallbackReplicas(o *object, most int32) int32 {
	fallback := spec.Fallback
	switch fallback.Behavior {
	case "currentReplicas":
		return 0
	case "currentReplicasIfLower", "scalingModifiers":
		o.warn("spec.fallback is not carried over: while the broker cannot be read, the pods stay as they are.")
		return 0
	}
	if fallback.Behavior != "currentReplicasIfHigher" && fallback.Replicas > 0 {
		o.warn("spec.fallback.replicas becomes a floor: no pod is removed while the broker cannot be read.")
	}
	return clamp(o, "spec.fallback.replicas", fallback.Replicas, 0, most)
}

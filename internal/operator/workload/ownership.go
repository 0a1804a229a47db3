package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"workqueue.dev/operator/api/v1alpha1"
)

// A manifest says what the user has stated in a Deployment, from the fields that other managers own.
type manifest struct {
	deployment *appsv1.Deployment
	// written is what the others own, and applied the part that they own through server-side apply.
	written, applied *fieldpath.Set
}

func manifestOf(d *appsv1.Deployment) manifest {
	m := manifest{deployment: d, written: fieldpath.NewSet(), applied: fieldpath.NewSet()}
	for _, entry := range d.ManagedFields {
		if entry.Manager == v1alpha1.FieldManager {
			continue
		}
		fields := fieldsOf(entry)
		m.written = m.written.Union(fields)
		if entry.Operation == metav1.ManagedFieldsOperationApply {
			m.applied = m.applied.Union(fields)
		}
	}
	return m
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // the API server wrote it
	}
	return fields
}

// podField is the path of a field in the pod template's spec.
func podField(path ...any) fieldpath.Path {
	return fieldpath.MakePathOrDie(append([]any{"spec", "template", "spec"}, path...)...)
}

func (m manifest) statesInContainer(container string, path ...any) bool {
	inContainer := append([]any{"containers", fieldpath.KeyByFields("name", container)}, path...)
	return m.written.Has(podField(inContainer...))
}

func (m manifest) statesEnv(container, name string) bool {
	return m.statesInContainer(container, "env", fieldpath.KeyByFields("name", name), "name")
}

func (m manifest) statesPreStop(container string) bool {
	requiredFieldOfAction := map[string]string{"exec": "command", "httpGet": "port", "sleep": "seconds", "tcpSocket": "port"}
	for action, field := range requiredFieldOfAction {
		if m.statesInContainer(container, "lifecycle", "preStop", action, field) {
			return true
		}
	}
	return false
}

func (m manifest) statesGracePeriod() bool {
	const field = "terminationGracePeriodSeconds"
	period := m.deployment.Spec.Template.Spec.TerminationGracePeriodSeconds
	if period == nil || !m.written.Has(podField(field)) {
		return false
	}
	if *period != corev1.DefaultTerminationGracePeriodSeconds {
		return true
	}
	// Whoever creates a Deployment owns its defaults too, so a stated 30 s shows only in what was applied.
	lastApplied := m.deployment.Annotations[corev1.LastAppliedConfigAnnotation]
	return m.applied.Has(podField(field)) || strings.Contains(lastApplied, `"`+field+`":`)
}

// ReplicasManager names who else owns the replicas, or is "".
func ReplicasManager(d *appsv1.Deployment) string {
	for _, entry := range d.ManagedFields {
		if entry.Manager != v1alpha1.FieldManager && fieldsOf(entry).Has(fieldpath.MakePathOrDie("spec", "replicas")) {
			return entry.Manager
		}
	}
	return ""
}

// IsConfigured tells whether the operator has fields on the Deployment. Its annotation alone may have
// been copied with a manifest.
func IsConfigured(d *appsv1.Deployment) bool {
	return slices.ContainsFunc(d.ManagedFields, isOurApply)
}

func isOurApply(entry metav1.ManagedFieldsEntry) bool {
	return entry.Manager == v1alpha1.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
}

// Disowning is a JSON patch that makes the operator no owner of the user's other containers as such,
// while it keeps its fields in them. An apply that names a container comes to own it, and the user could
// then not remove that container by server-side apply. The patch is nil if there is nothing to give up.
func Disowning(d *appsv1.Deployment, worker string) []byte {
	index := slices.IndexFunc(d.ManagedFields, isOurApply)
	if index < 0 {
		return nil
	}
	owned := fieldsOf(d.ManagedFields[index])
	kept := owned.Difference(otherContainers(&d.Spec.Template.Spec, worker))
	if kept.Equals(owned) {
		return nil
	}

	type operation struct {
		Op    string `json:"op"`
		Path  string `json:"path"`
		Value any    `json:"value"`
	}
	fields, _ := kept.ToJSON() // neither this nor the next can fail
	patch, _ := json.Marshal([]operation{
		{Op: "replace", Path: "/metadata/resourceVersion", Value: d.ResourceVersion},
		{Op: "replace", Path: fmt.Sprintf("/metadata/managedFields/%d/fieldsV1", index), Value: json.RawMessage(fields)},
	})
	return patch
}

// otherContainers has the paths of the containers that are neither the worker's nor the operator's.
func otherContainers(pod *corev1.PodSpec, worker string) *fieldpath.Set {
	paths := fieldpath.NewSet()
	for list, containers := range map[string][]corev1.Container{"containers": pod.Containers, "initContainers": pod.InitContainers} {
		for _, c := range containers {
			if c.Name == worker || strings.HasPrefix(c.Name, "workqueue-") {
				continue
			}
			key := fieldpath.KeyByFields("name", c.Name)
			paths.Insert(podField(list, key))
			paths.Insert(podField(list, key, "name"))
		}
	}
	return paths
}

package workload

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"workqueue.dev/operator/api/v1alpha1"
)

// stated answers what the user's manifest says, from which fields other managers own.
type stated struct {
	deployment *appsv1.Deployment
	container  string
	// written is what the others own, and applied what they own through server-side apply.
	written, applied *fieldpath.Set
}

func statedIn(d *appsv1.Deployment, container string) stated {
	s := stated{d, container, fieldpath.NewSet(), fieldpath.NewSet()}
	for _, entry := range d.ManagedFields {
		if entry.Manager == v1alpha1.FieldManager {
			continue
		}
		fields := fieldsOf(entry)
		if s.written = s.written.Union(fields); entry.Operation == metav1.ManagedFieldsOperationApply {
			s.applied = s.applied.Union(fields)
		}
	}
	return s
}

func fieldsOf(entry metav1.ManagedFieldsEntry) *fieldpath.Set {
	fields := fieldpath.NewSet()
	if entry.FieldsV1 != nil {
		_ = fields.FromJSON(bytes.NewReader(entry.FieldsV1.GetRawBytes())) // the API server wrote it
	}
	return fields
}

func (s stated) inContainer(path ...any) bool {
	return s.written.Has(fieldpath.MakePathOrDie(append(
		[]any{"spec", "template", "spec", "containers", fieldpath.KeyByFields("name", s.container)}, path...)...))
}

func (s stated) variable(name string) bool {
	return s.inContainer("env", fieldpath.KeyByFields("name", name), "name")
}

func (s stated) preStop(container string) bool {
	s.container = container
	return s.inContainer("lifecycle", "preStop", "exec", "command") || s.inContainer("lifecycle", "preStop", "httpGet", "port") ||
		s.inContainer("lifecycle", "preStop", "sleep", "seconds") || s.inContainer("lifecycle", "preStop", "tcpSocket", "port")
}

// gracePeriod tells a stated 30 s from the default, which a create gives to whoever made it.
func (s stated) gracePeriod() bool {
	const field = "terminationGracePeriodSeconds"
	path, period := fieldpath.MakePathOrDie("spec", "template", "spec", field), s.deployment.Spec.Template.Spec.TerminationGracePeriodSeconds
	return period != nil && s.written.Has(path) && (*period != corev1.DefaultTerminationGracePeriodSeconds || s.applied.Has(path) ||
		strings.Contains(s.deployment.Annotations[corev1.LastAppliedConfigAnnotation], `"`+field+`":`))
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

// Disowning is a JSON patch that gives up the operator's hold on the other containers as such, and
// keeps its fields in them. An apply takes that hold, with which the user could not remove the
// container by server-side apply. It is nil if there is none.
func Disowning(d *appsv1.Deployment, worker string) []byte {
	type operation struct {
		Op    string          `json:"op"`
		Path  string          `json:"path"`
		Value json.RawMessage `json:"value"`
	}
	at := slices.IndexFunc(d.ManagedFields, isOurApply)
	if at < 0 {
		return nil
	}
	ours, others := fieldsOf(d.ManagedFields[at]), fieldpath.NewSet()
	for list, containers := range map[string][]corev1.Container{"containers": d.Spec.Template.Spec.Containers, "initContainers": d.Spec.Template.Spec.InitContainers} {
		for _, c := range containers {
			if c.Name != worker && !strings.HasPrefix(c.Name, "workqueue-") {
				item := fieldpath.MakePathOrDie("spec", "template", "spec", list, fieldpath.KeyByFields("name", c.Name))
				others.Insert(item)
				others.Insert(append(item.Copy(), fieldpath.FieldNameElement("name")))
			}
		}
	}
	kept := ours.Difference(others)
	if kept.Equals(ours) {
		return nil
	}
	fields, _ := kept.ToJSON() // neither this nor the next can fail
	patch, _ := json.Marshal([]operation{
		{"replace", "/metadata/resourceVersion", strconv.AppendQuote(nil, d.ResourceVersion)},
		{"replace", fmt.Sprintf("/metadata/managedFields/%d/fieldsV1", at), fields},
	})
	return patch
}

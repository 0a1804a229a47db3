package migrate

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/validation"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"
	coreac "k8s.io/client-go/applyconfigurations/core/v1"
	metaac "k8s.io/client-go/applyconfigurations/meta/v1"
	"k8s.io/utils/ptr"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// workerLabel selects the pods of a Deployment that was made for a ScaledJob, and not those of its Jobs.
const workerLabel = "workqueue.dev/deployment"

type scaledJobSpec struct {
	scaler
	Job struct {
		Parallelism int32           `json:"parallelism"`
		Completions int32           `json:"completions"`
		Deadline    *int64          `json:"activeDeadlineSeconds"`
		Template    json.RawMessage `json:"template"`
		// With no Jobs, there are none to clear away.
		TTL int64 `json:"ttlSecondsAfterFinished"`
	} `json:"jobTargetRef"`
	KeepSucceeded int32  `json:"successfulJobsHistoryLimit"`
	KeepFailed    int32  `json:"failedJobsHistoryLimit"`
	Container     string `json:"envSourceContainerName"`
	Strategy      struct {
		Calculation string `json:"multipleScalersCalculation"`
	} `json:"scalingStrategy"`
}

// fromScaledJob gives nil for one that no WorkQueue can stand for.
func fromScaledJob(in input, o *object) (*draft, error) {
	var spec scaledJobSpec
	unread, err := o.decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	s := scope{in: in, namespace: o.Metadata.Namespace, owner: fmt.Sprintf("ScaledJob %q", o.Metadata.Name), template: spec.Job.Template, container: spec.Container}
	d, err := spec.draft(o, s, spec.Strategy.Calculation)
	if d == nil {
		return nil, err
	}
	var template coreac.PodTemplateSpecApplyConfiguration
	unknown, err := o.decode("spec.jobTargetRef.template", spec.Job.Template, &template)
	if err != nil {
		return nil, err
	}
	worker, err := workerOf(template.Spec, spec.Container)
	if err != nil {
		return nil, err
	}

	// A Deployment's pods may have neither.
	deadline := cmp.Or(template.Spec.ActiveDeadlineSeconds, spec.Job.Deadline)
	template.Spec.RestartPolicy, template.Spec.ActiveDeadlineSeconds = nil, nil
	d.deployment = deployment(in, o, &template)
	d.Spec.Workers = &v1alpha1.Workers{
		TargetRef: v1alpha1.TargetReference{Name: *d.deployment.Name}, Container: spec.Container,
		Sidecar: &v1alpha1.Sidecar{}, JobsPerPod: ptr.To[int32](1),
	}
	o.warn("it becomes the Deployment %q, whose pods each take one message and are then replaced. If a Job took several, raise workers.jobsPerPod.", *d.deployment.Name)
	d.pointAtSidecar(s, worker)
	if deadline != nil {
		d.Spec.Workers.DrainTimeout = duration(time.Duration(within(o, "activeDeadlineSeconds", *deadline, 1, maxSeconds)) * time.Second)
		o.warn("activeDeadlineSeconds becomes drainTimeout, which ends a job only in a pod that is being removed.")
	}
	if max(spec.Job.Parallelism, spec.Job.Completions) > 1 {
		o.warn("parallelism and completions are not carried over: each message gets one pod.")
	}
	o.warn("deleting this object ends its running Jobs, unless you delete it with --cascade=orphan.")
	o.warnUnread(append(unread, unknown...))
	return d, nil
}

func workerOf(pod *coreac.PodSpecApplyConfiguration, name string) (*coreac.ContainerApplyConfiguration, error) {
	containers := ptr.Deref(pod, coreac.PodSpecApplyConfiguration{}).Containers
	for _, c := range containers {
		if len(validation.IsDNS1123Label(ptr.Deref(c.Name, ""))) > 0 || ptr.Deref(c.Image, "") == "" {
			return nil, errors.New("each container of spec.jobTargetRef.template needs an image, and a name of lower-case letters, digits and dashes")
		}
	}
	i := slices.IndexFunc(containers, func(c coreac.ContainerApplyConfiguration) bool { return name == "" || *c.Name == name })
	if i < 0 {
		return nil, errors.New("spec.jobTargetRef.template must have a container, and the one that spec.envSourceContainerName names")
	}
	return &containers[i], nil
}

func deployment(in input, o *object, template *coreac.PodTemplateSpecApplyConfiguration) *appsac.DeploymentApplyConfiguration {
	// The name is a label's value too.
	short := strings.TrimRight(o.Metadata.Name[:min(len(o.Metadata.Name), validation.LabelValueMaxLength)], "-.")
	name := short
	for n := 2; in.find(kindDeployment, o.Metadata.Namespace, name) != nil; n++ {
		name = fmt.Sprintf("%s-%d", strings.TrimRight(short[:min(len(short), 56)], "-."), n)
	}
	labels := map[string]string{workerLabel: name}
	d := appsac.Deployment(name, o.Metadata.Namespace).
		WithSpec(appsac.DeploymentSpec().WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).WithTemplate(template.WithLabels(labels)))
	if o.Metadata.Namespace == "" {
		d.Namespace = nil
	}
	return d
}

// pointAtSidecar puts the sidecar's URL wherever the worker has the broker's, since only the
// sidecar can stop a pod after one message.
func (d *draft) pointAtSidecar(s scope, worker *coreac.ContainerApplyConfiguration) {
	const sidecarURL = "$(" + contract.EnvURL + ")"
	var replaced []string
	names := []string{d.login.hostVariable}
	for _, env := range worker.Env {
		names = append(names, ptr.Deref(env.Name, ""))
	}
	for _, name := range names {
		settable := len(validation.IsEnvVarName(name)) == 0 && !strings.HasPrefix(name, "WORKQUEUE_") && len(replaced) < maxEnv
		if settable && !slices.Contains(replaced, name) && d.login.isBroker(s.variable(name, "")) {
			replaced = append(replaced, name)
			d.Spec.Workers.Env = append(d.Spec.Workers.Env, v1alpha1.EnvVar{Name: name, Value: sidecarURL})
		}
	}
	worker.Env = slices.DeleteFunc(worker.Env, func(env coreac.EnvVarApplyConfiguration) bool {
		return slices.Contains(replaced, ptr.Deref(env.Name, ""))
	})
	for _, words := range [][]string{worker.Command, worker.Args} {
		for i, word := range words {
			if flag, url := splitFlag(word); d.login.isBroker(source{value: url}) {
				words[i], replaced = flag+sidecarURL, append(replaced, "an argument")
			}
		}
	}
	if len(replaced) == 0 {
		d.source.warn("the worker must dial the sidecar, not the broker: give it %s, or the host localhost, through workers.env.", sidecarURL)
	} else {
		d.source.warn("the sidecar's URL replaces the broker's in %s.", strings.Join(replaced, " and "))
	}
}

// splitFlag takes --url=value apart, and leaves any other word whole.
func splitFlag(word string) (flag, value string) {
	if !strings.HasPrefix(word, "-") {
		return "", word
	}
	at := strings.Index(word, "=") + 1
	return word[:at], word[at:]
}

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

const (
	// deploymentLabel selects the pods of a Deployment that was made for a ScaledJob, and not those of its Jobs.
	deploymentLabel = "workqueue.dev/deployment"
	// maxLabelPrefix leaves room in a label's value for a dash and a number.
	maxLabelPrefix = 56
	// sidecarURL is what Kubernetes expands to the sidecar's URL, in an environment variable or an argument.
	sidecarURL = "$(" + contract.EnvURL + ")"
	// reservedEnvPrefix starts the environment variables that only the operator may set.
	reservedEnvPrefix = "WORKQUEUE_"
)

type scaledJobSpec struct {
	scalerSpec
	Job struct {
		Parallelism     int32           `json:"parallelism"`
		Completions     int32           `json:"completions"`
		DeadlineSeconds *int64          `json:"activeDeadlineSeconds"`
		Template        json.RawMessage `json:"template"`
		TTLSeconds      int64           `json:"ttlSecondsAfterFinished"`
	} `json:"jobTargetRef"`
	Container string `json:"envSourceContainerName"`
	Strategy  struct {
		Calculation string `json:"multipleScalersCalculation"`
	} `json:"scalingStrategy"`
	// These, like Job.TTLSeconds, are listed so that they get no warning. There will be no Jobs to clear away.
	SuccessfulJobsKept int32 `json:"successfulJobsHistoryLimit"`
	FailedJobsKept     int32 `json:"failedJobsHistoryLimit"`
}

// draftScaledJob replaces the Jobs with a Deployment whose pods take one message each. It returns nil
// for a ScaledJob that no WorkQueue can stand for.
func draftScaledJob(in input, o *object) (*draft, error) {
	var spec scaledJobSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return nil, err
	}
	r := resolver{
		in:          in,
		namespace:   o.Metadata.Namespace,
		workload:    fmt.Sprintf("ScaledJob %q", o.Metadata.Name),
		podTemplate: spec.Job.Template,
		container:   spec.Container,
	}
	d, err := draftScaler(o, spec.scalerSpec, r, spec.Strategy.Calculation)
	if d == nil {
		return nil, err
	}

	var template coreac.PodTemplateSpecApplyConfiguration
	ignoredInTemplate, err := decode("spec.jobTargetRef.template", spec.Job.Template, &template)
	if err != nil {
		return nil, err
	}
	worker, err := findWorkerContainer(template.Spec, spec.Container)
	if err != nil {
		return nil, err
	}
	deadline := cmp.Or(template.Spec.ActiveDeadlineSeconds, spec.Job.DeadlineSeconds)
	// A Deployment's pods may have neither of these.
	template.Spec.RestartPolicy = nil
	template.Spec.ActiveDeadlineSeconds = nil

	name := unusedDeploymentName(in, o)
	d.deployment = newDeployment(name, o.Metadata.Namespace, &template)
	d.wq.Spec.Workers = &v1alpha1.Workers{
		TargetRef:  v1alpha1.TargetReference{Name: name},
		Container:  spec.Container,
		Sidecar:    &v1alpha1.Sidecar{},
		JobsPerPod: new(int32(1)),
	}
	o.warn("it becomes the Deployment %q, whose pods each take one message and are then replaced. "+
		"If a Job took several, raise workers.jobsPerPod.", name)
	pointAtSidecar(d, r, worker)

	if deadline != nil {
		seconds := clamp(o, "activeDeadlineSeconds", *deadline, 1, maxSeconds)
		d.wq.Spec.Workers.DrainTimeout = formatDuration(time.Duration(seconds) * time.Second)
		o.warn("activeDeadlineSeconds becomes drainTimeout, which ends a job only in a pod that is being removed.")
	}
	if spec.Job.Parallelism > 1 || spec.Job.Completions > 1 {
		o.warn("parallelism and completions are not carried over: each message gets one pod.")
	}
	o.warn("deleting this object ends its running Jobs, unless you delete it with --cascade=orphan.")
	o.warnOfIgnoredFields(slices.Concat(ignored, ignoredInTemplate))
	return d, nil
}

// findWorkerContainer returns the container with this name, or the first one if the name is "".
func findWorkerContainer(pod *coreac.PodSpecApplyConfiguration, name string) (*coreac.ContainerApplyConfiguration, error) {
	var containers []coreac.ContainerApplyConfiguration
	if pod != nil {
		containers = pod.Containers
	}
	for _, c := range containers {
		if !isDNSLabel(ptr.Deref(c.Name, "")) || ptr.Deref(c.Image, "") == "" {
			return nil, errors.New("each container of spec.jobTargetRef.template needs an image, " +
				"and a name of lower-case letters, digits and dashes")
		}
	}
	for i, c := range containers {
		if name == "" || *c.Name == name {
			return &containers[i], nil
		}
	}
	return nil, errors.New("spec.jobTargetRef.template must have a container, and the one that spec.envSourceContainerName names")
}

// unusedDeploymentName returns a name that no Deployment of the input has, and that is also valid as a label's value.
func unusedDeploymentName(in input, scaledJob *object) string {
	name := truncateName(scaledJob.Metadata.Name, validation.LabelValueMaxLength)
	prefix := truncateName(name, maxLabelPrefix)
	for n := 2; in.find(kindDeployment, scaledJob.Metadata.Namespace, name) != nil; n++ {
		name = fmt.Sprintf("%s-%d", prefix, n)
	}
	return name
}

func newDeployment(name, namespace string, template *coreac.PodTemplateSpecApplyConfiguration) *appsac.DeploymentApplyConfiguration {
	labels := map[string]string{deploymentLabel: name}
	spec := appsac.DeploymentSpec().
		WithSelector(metaac.LabelSelector().WithMatchLabels(labels)).
		WithTemplate(template.WithLabels(labels))
	deployment := appsac.Deployment(name, namespace).WithSpec(spec)
	if namespace == "" {
		deployment.Namespace = nil
	}
	return deployment
}

// pointAtSidecar puts the sidecar's URL wherever the worker has the broker's, because only the sidecar
// can stop a pod after one message.
func pointAtSidecar(d *draft, r resolver, worker *coreac.ContainerApplyConfiguration) {
	envNames := findBrokerEnvVars(d.connection, r, worker)
	for _, name := range envNames {
		d.wq.Spec.Workers.Env = append(d.wq.Spec.Workers.Env, v1alpha1.EnvVar{Name: name, Value: sidecarURL})
	}
	worker.Env = slices.DeleteFunc(worker.Env, func(env coreac.EnvVarApplyConfiguration) bool {
		return slices.Contains(envNames, ptr.Deref(env.Name, ""))
	})

	places := slices.Clone(envNames)
	for _, words := range [][]string{worker.Command, worker.Args} {
		for i, word := range words {
			flag, value := splitFlag(word)
			if d.connection.isBrokerURL(parameter{value: value}) {
				words[i] = flag + sidecarURL
				places = append(places, "an argument")
			}
		}
	}

	if len(places) == 0 {
		d.source.warn("the worker must dial the sidecar, not the broker: give it %s, or the host localhost, through workers.env.",
			sidecarURL)
		return
	}
	d.source.warn("the sidecar's URL replaces the broker's in %s.", strings.Join(places, " and "))
}

// findBrokerEnvVars returns the worker's environment variables that hold the broker's URL, as far as
// a WorkQueue can set them.
func findBrokerEnvVars(conn *connection, r resolver, worker *coreac.ContainerApplyConfiguration) []string {
	// The one that the trigger names may come from envFrom, and then is not in the container's list.
	candidates := []string{conn.hostEnvVar}
	for _, env := range worker.Env {
		candidates = append(candidates, ptr.Deref(env.Name, ""))
	}

	var names []string
	for _, name := range candidates {
		if len(names) == maxEnv {
			break
		}
		if !isSettableEnvName(name) || slices.Contains(names, name) {
			continue
		}
		if conn.isBrokerURL(r.envVar(name, "")) {
			names = append(names, name)
		}
	}
	return names
}

// splitFlag takes --url=value apart after the equals sign. Any other word is all value.
func splitFlag(word string) (flag, value string) {
	name, value, hasValue := strings.Cut(word, "=")
	if !strings.HasPrefix(word, "-") || !hasValue {
		return "", word
	}
	return name + "=", value
}

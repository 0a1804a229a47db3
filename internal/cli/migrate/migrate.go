// Package migrate turns the objects of KEDA and of RabbitMQ's Messaging Topology Operator into
// WorkQueues. It does no I/O, and returns no password, unless a ScaledJob's pod template states one
// outside the broker's URL.
package migrate

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	appsac "k8s.io/client-go/applyconfigurations/apps/v1"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

// The bounds of the CRD.
const (
	maxQueueName      = 230
	maxShortString    = 255
	maxReplicas       = 10000
	maxSeconds        = 720 * 60 * 60
	maxExtraQueues    = 64
	maxArguments      = 32
	maxBindings       = 256
	maxEnv            = 64
	maxSchedules      = 32
	maxTimeZone       = 64
	maxScheduleLength = 744 * time.Hour
)

// A File holds YAML or JSON documents.
type File struct {
	Name    string
	Content []byte
	// InFolder is true of a file that the user did not name. It need not be a manifest.
	InFolder bool
}

// Options are all optional.
type Options struct {
	// Namespace is for the objects that name none.
	Namespace string
	// Secret is the broker's Secret of every WorkQueue, in place of what the input leads to.
	Secret string
	// Trial suspends every WorkQueue, so that applying the result changes nothing.
	Trial bool
}

// A Warning is a setting that was not carried over as it is, or a step that is left to the user.
type Warning struct{ Object, Text string }

func (w Warning) String() string { return w.Object + ": " + w.Text }

// A Result is the WorkQueues, with the warnings in the order of their objects.
type Result struct {
	WorkQueues []v1alpha1.WorkQueue
	// Deployments take the place of ScaledJobs.
	Deployments []*appsac.DeploymentApplyConfiguration
	Warnings    []Warning
	// Skipped counts the files of folders that hold no Kubernetes object, or cannot be read.
	Skipped int
}

// A draft is a WorkQueue and what it is being made from: a ScaledObject or ScaledJob, Queues, or both.
type draft struct {
	v1alpha1.WorkQueue
	source *object
	// login is the ScaledObject's way to the broker, and cluster the Queue's.
	login      *login
	cluster    *clusterReference
	deployment *appsac.DeploymentApplyConfiguration
}

func newDraft(source *object, queue, vhost string) *draft {
	d := &draft{source: source}
	d.TypeMeta = metav1.TypeMeta{APIVersion: v1alpha1.GroupVersion.String(), Kind: "WorkQueue"}
	d.Name, d.Namespace = source.Metadata.Name, source.Metadata.Namespace
	d.Spec.Queue.Name, d.Spec.Broker.Vhost = queue, vhost
	return d
}

// Convert fails for input that cannot be read. What it can read but not carry over is a warning.
func Convert(files []File, options Options) (Result, error) {
	if options.Secret != "" && !isName(options.Secret) {
		return Result{}, fmt.Errorf("%q cannot be the name of a Secret: use lower-case letters, digits, dashes and dots", options.Secret)
	}
	var result Result
	in, err := read(files, options.Namespace, &result)
	if err != nil {
		return Result{}, err
	}
	drafts, err := in.drafts()
	if err != nil {
		return Result{}, err
	}
	for i, d := range drafts {
		d.settleAmong(drafts[:i])
		d.chooseSecret(in, options.Secret)
		d.warnOfPlaceholders()
		d.Spec.Suspend = d.Spec.Suspend || options.Trial
		result.WorkQueues = append(result.WorkQueues, d.WorkQueue)
		if d.deployment != nil {
			if d.Spec.Suspend {
				d.deployment.Spec.WithReplicas(0) // or it would start a pod that nothing configures
			}
			result.Deployments = append(result.Deployments, d.deployment)
		}
	}
	for _, o := range in {
		o.warnIfForeign()
		for _, text := range o.warnings {
			result.Warnings = append(result.Warnings, Warning{o.String(), text})
		}
	}
	return result, nil
}

// drafts makes one for each workload and each Queue, and joins those that belong together.
func (in input) drafts() ([]*draft, error) {
	var scaled, queues []*draft
	into := func(drafts *[]*draft, from func(input, *object) (*draft, error)) func(*object) error {
		return func(o *object) error {
			if err := o.checkName(); err != nil {
				return err
			}
			d, err := from(in, o)
			if d != nil {
				*drafts = append(*drafts, d)
			}
			return err
		}
	}
	if err := cmp.Or(
		in.each(kindScaledObject, into(&scaled, fromScaledObject)),
		in.each(kindScaledJob, into(&scaled, fromScaledJob)),
		in.each(kindQueue, into(&queues, fromQueue)),
	); err != nil {
		return nil, err
	}
	queues = mergeMainQueues(scaled, queues)
	all := slices.Concat(scaled, queues)
	if err := cmp.Or(
		in.each(kindBinding, func(o *object) error { return addBinding(o, all) }),
		in.each(kindExchange, func(o *object) error { return addExchange(o, all) }),
	); err != nil {
		return nil, err
	}
	return slices.Concat(scaled, mergeExtraQueues(scaled, queues)), nil
}

// warnOfPlaceholders is for a template that parses, since neither name can be changed later.
func (d *draft) warnOfPlaceholders() {
	for _, name := range append(d.ConsumedQueues(), d.Spec.Broker.Vhost) {
		if strings.Contains(name, "{{") || strings.Contains(name, "${") || strings.Contains(name, "$(") {
			d.source.warn("%q looks like a placeholder, and is taken as it stands. If %s is a template, render it first.", name, d.source.file)
		}
	}
}

// settleAmong gives the draft a name of its own, and warns of what it would contest.
func (d *draft) settleAmong(earlier []*draft) {
	taken := func(other *draft) bool { return other.Namespace == d.Namespace && other.Name == d.Name }
	for n := 2; slices.ContainsFunc(earlier, taken); n++ {
		d.Name = fmt.Sprintf("%s-%d", stem(d.source.Metadata.Name), n)
	}
	for _, other := range earlier {
		if other.Namespace == d.Namespace && other.Spec.Broker.Vhost == d.Spec.Broker.Vhost && contract.Overlap(other.QueueName(), d.QueueName()) {
			d.source.warn("queue %q is, or shares a name with, a queue of WorkQueue %q. If both are on one broker, only the older WorkQueue gets it: keep one.",
				d.QueueName(), other.Name)
		}
	}
}

// stem shortens a name so that it has room for a suffix.
func stem(name string) string { return strings.TrimRight(name[:min(len(name), 200)], "-.") }

func isName(name string) bool { return len(validation.IsDNS1123Subdomain(name)) == 0 }

// sameNamespace takes an object that names no namespace to be applied beside the other.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

// checkQueue says why a WorkQueue cannot have this queue.
func checkQueue(name, vhost string) error {
	switch {
	case name == "":
		return errors.New("it names no queue")
	case len(name) > maxQueueName, strings.HasPrefix(name, "amq."), strings.ContainsFunc(name, unicode.IsControl):
		return fmt.Errorf("a queue's name has at most %d bytes and no control character, and does not start with %q", maxQueueName, "amq.")
	}
	return checkVhost(vhost)
}

func checkVhost(vhost string) error {
	if len(vhost) > maxShortString {
		return fmt.Errorf("its vhost has more than %d bytes", maxShortString)
	}
	return nil
}

// within gives the nearest value that the CRD takes.
func within[N cmp.Ordered](o *object, field string, value, least, most N) N {
	nearest := min(max(value, least), most)
	if nearest != value {
		o.warn("%s is %v, but must be from %v to %v here, so it becomes %v.", field, value, least, most, nearest)
	}
	return nearest
}

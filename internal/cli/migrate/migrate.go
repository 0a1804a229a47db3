package migrate

import (
	"fmt"
	"slices"

	appsac "k8s.io/client-go/applyconfigurations/apps/v1"

	"workqueue.dev/operator/api/v1alpha1"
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
type Warning struct {
	Object string
	Text   string
}

func (w Warning) String() string { return w.Object + ": " + w.Text }

// A Result is the WorkQueues, with the warnings in the order of their objects.
type Result struct {
	WorkQueues []v1alpha1.WorkQueue
	// Deployments take the place of ScaledJobs.
	Deployments []*appsac.DeploymentApplyConfiguration
	// Edits has one entry for each Deployment of the input that can be read.
	Edits    []DeploymentEdit
	Warnings []Warning
	// Skipped counts the files of folders that hold no Kubernetes object, or cannot be read.
	Skipped int
}

// Convert fails for input that cannot be read. What it can read but not carry over is a warning.
func Convert(files []File, options Options) (Result, error) {
	if options.Secret != "" && !isObjectName(options.Secret) {
		return Result{}, fmt.Errorf("%q cannot be the name of a Secret: use lower-case letters, digits, dashes and dots", options.Secret)
	}
	var result Result
	in, err := readInput(files, options.Namespace, &result)
	if err != nil {
		return Result{}, err
	}
	drafts, err := buildDrafts(in)
	if err != nil {
		return Result{}, err
	}

	for i, d := range drafts {
		earlier := drafts[:i]
		d.makeNameUnique(earlier)
		d.warnOfSharedQueues(earlier)
		setBrokerSecret(d, in, options.Secret)
		d.warnOfPlaceholders()
		if options.Trial {
			d.wq.Spec.Suspend = true
		}
		result.WorkQueues = append(result.WorkQueues, d.wq)

		if d.deployment != nil {
			if d.wq.Spec.Suspend {
				d.deployment.Spec.WithReplicas(0) // Otherwise it would start a pod that nothing configures.
			}
			result.Deployments = append(result.Deployments, d.deployment)
		}
	}

	result.Edits = planDeploymentEdits(in, drafts)

	for _, o := range in {
		o.warnIfUnsupported()
		for _, text := range o.warnings {
			result.Warnings = append(result.Warnings, Warning{Object: o.String(), Text: text})
		}
	}
	return result, nil
}

// buildDrafts makes a draft for each workload and each Queue, and merges those that belong together.
func buildDrafts(in input) ([]*draft, error) {
	scaledObjects, err := draftEach(in, kindScaledObject, func(o *object) (*draft, error) { return draftScaledObject(in, o) })
	if err != nil {
		return nil, err
	}
	scaledJobs, err := draftEach(in, kindScaledJob, func(o *object) (*draft, error) { return draftScaledJob(in, o) })
	if err != nil {
		return nil, err
	}
	queues, err := draftEach(in, kindQueue, draftQueue)
	if err != nil {
		return nil, err
	}

	workloads := slices.Concat(scaledObjects, scaledJobs)
	queues = mergeMainQueues(workloads, queues)

	// The bindings come before the extra queues, because a queue that has some cannot be an extra one.
	all := slices.Concat(workloads, queues)
	if err := in.forEach(kindBinding, func(o *object) error { return importBinding(o, all) }); err != nil {
		return nil, err
	}
	if err := in.forEach(kindExchange, func(o *object) error { return importExchange(o, all) }); err != nil {
		return nil, err
	}

	queues = mergeExtraQueues(workloads, queues)
	return slices.Concat(workloads, queues), nil
}

// draftEach converts the objects of one kind. For one that no WorkQueue can stand for, convert warns
// and returns neither a draft nor an error.
func draftEach(in input, k kind, convert func(*object) (*draft, error)) ([]*draft, error) {
	var drafts []*draft
	err := in.forEach(k, func(o *object) error {
		if err := o.checkName(); err != nil {
			return err
		}
		d, err := convert(o)
		if d != nil {
			drafts = append(drafts, d)
		}
		return err
	})
	return drafts, err
}

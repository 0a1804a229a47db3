package plugin

import (
	"context"
	"errors"
	"fmt"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"workqueue.dev/operator/api/v1alpha1"
)

// A boolField is a boolean of the spec that one command sets and another clears.
type boolField struct {
	get func(*v1alpha1.WorkQueue) bool
	// patchFormat is a merge patch with a %s for the value.
	patchFormat string
	// check, if it is set, says why changing the field would have no effect.
	check func(*v1alpha1.WorkQueue) error
}

var (
	suspendField = boolField{
		get:         func(wq *v1alpha1.WorkQueue) bool { return wq.Spec.Suspend },
		patchFormat: `{"spec":{"suspend":%s}}`,
	}
	pausedField = boolField{
		get:         func(wq *v1alpha1.WorkQueue) bool { return wq.Spec.Workers != nil && wq.Spec.Workers.Paused },
		patchFormat: `{"spec":{"workers":{"paused":%s}}}`,
		check:       checkCanPause,
	}
)

func checkCanPause(wq *v1alpha1.WorkQueue) error {
	if !hasSidecar(wq) {
		return fmt.Errorf("%s has no sidecar, which is what holds messages back. Add spec.workers.sidecar: {}", qualifiedName(wq))
	}
	if wq.Spec.Suspend {
		return fmt.Errorf("%s is suspended, so its pods would not be told. Resume it first", qualifiedName(wq))
	}
	return nil
}

// set patches the field, and updates wq. For false it removes the field, so that the plugin is left
// owning nothing that a manifest may want to set.
func (f boolField) set(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue, value bool) error {
	if f.check != nil {
		if err := f.check(wq); err != nil {
			return err
		}
	}
	jsonValue := "null"
	if value {
		jsonValue = "true"
	}
	return c.client.Patch(ctx, wq, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, f.patchFormat, jsonValue)))
}

// A toggleCommand gives a boolField a value in the selected WorkQueues.
type toggleCommand struct {
	plugin *plugin
	field  boolField
	value  bool
	// pastTense is printed for each WorkQueue that has changed.
	pastTense string

	selection selection
	all       bool
}

func newSuspendCommand(p *plugin) *cobra.Command {
	t := &toggleCommand{plugin: p, field: suspendField, value: true, pastTense: "suspended"}
	return t.command("suspend", "Stop the operator from declaring, scaling and retrying, so that it only observes and reports")
}

func newResumeCommand(p *plugin) *cobra.Command {
	t := &toggleCommand{plugin: p, field: suspendField, value: false, pastTense: "resumed"}
	return t.command("resume", "Let the operator act on suspended WorkQueues again")
}

func newPauseCommand(p *plugin) *cobra.Command {
	t := &toggleCommand{plugin: p, field: pausedField, value: true, pastTense: "paused"}
	return t.command("pause", "Stop the workers from taking new messages, and let their running jobs finish")
}

func newUnpauseCommand(p *plugin) *cobra.Command {
	t := &toggleCommand{plugin: p, field: pausedField, value: false, pastTense: "unpaused"}
	return t.command("unpause", "Let paused workers take messages again")
}

func (t *toggleCommand) command(name, short string) *cobra.Command {
	cmd := &cobra.Command{
		Use:               name + " (NAME... | -l SELECTOR | --all)",
		Short:             short,
		ValidArgsFunction: completeWorkQueues(t.plugin),
		RunE:              t.run,
	}
	t.selection.addFlags(cmd)
	cmd.Flags().BoolVar(&t.all, "all", false, "Select every WorkQueue in the namespace")
	return cmd
}

// run goes on after a WorkQueue that it cannot change, and returns all such errors.
func (t *toggleCommand) run(cmd *cobra.Command, names []string) error {
	t.selection.names = names
	selectsSome := len(names) > 0 || t.selection.selector != ""
	if selectsSome == t.all {
		return usageError(cmd, errors.New("give either names, --selector or --all"))
	}
	ctx := cmd.Context()
	c, err := connectToCluster(t.plugin)
	if err != nil {
		return err
	}
	workQueues, err := t.selection.list(ctx, c)
	if err != nil {
		return err
	}
	if len(workQueues) == 0 {
		say(t.plugin.ErrOut, "%s", t.selection.nothingFound(c))
	}

	var errs []error
	for _, wq := range workQueues {
		if t.field.get(&wq) == t.value {
			say(t.plugin.Out, "%s unchanged%s", qualifiedName(&wq), t.whatStillHolds(&wq))
			continue
		}
		if err := t.field.set(ctx, c, &wq, t.value); err != nil {
			errs = append(errs, err)
			continue
		}
		say(t.plugin.Out, "%s %s%s", qualifiedName(&wq), t.pastTense, t.whatStillHolds(&wq))
	}
	warnOfStoppedOperators(t.plugin.ErrOut, listOperators(ctx, c), workQueues)
	return errors.Join(errs...)
}

// whatStillHolds is for the user who clears one of the two fields and expects work to go on, while the other is set.
func (t *toggleCommand) whatStillHolds(wq *v1alpha1.WorkQueue) string {
	switch {
	case t.value:
	case pausedField.get(wq):
		return fmt.Sprintf(", but its workers are paused. To continue, run: kubectl workqueue unpause %s -n %s", wq.Name, wq.Namespace)
	case suspendField.get(wq):
		return fmt.Sprintf(", but it is suspended. To continue, run: kubectl workqueue resume %s -n %s", wq.Name, wq.Namespace)
	}
	return ""
}

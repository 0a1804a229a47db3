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

// A toggle is a boolean of the spec that two commands set and clear.
type toggle struct {
	is func(*v1alpha1.WorkQueue) bool
	// patch has a %s for the value.
	patch string
	// check says why setting or clearing it would have no effect.
	check func(*v1alpha1.WorkQueue) error
}

var suspension = toggle{is: func(wq *v1alpha1.WorkQueue) bool { return wq.Spec.Suspend }, patch: `{"spec":{"suspend":%s}}`}

func (p *plugin) suspendCommand() *cobra.Command {
	return p.switchCommand("suspend", "Have the operator only observe and report: no declaring, scaling or retrying", "suspended", suspension, true)
}

func (p *plugin) resumeCommand() *cobra.Command {
	return p.switchCommand("resume", "Have the operator act again on suspended WorkQueues", "resumed", suspension, false)
}

func (p *plugin) switchCommand(verb, short, done string, field toggle, on bool) *cobra.Command {
	var chosen selection
	var all bool
	cmd := &cobra.Command{
		Use:               verb + " (NAME... | -l SELECTOR | --all)",
		Short:             short,
		ValidArgsFunction: p.completeNames,
		RunE: func(cmd *cobra.Command, names []string) error {
			if chosen.names = names; all == (len(names) > 0 || chosen.selector != "") {
				return usageError(cmd, errors.New("give either names, --selector or --all"))
			}
			c, err := p.connect()
			if err != nil {
				return err
			}
			queues, err := chosen.list(cmd.Context(), c)
			if err == nil && len(queues) == 0 {
				say(p.ErrOut, "%s", chosen.nothingFound(c))
			}
			for _, wq := range queues {
				if field.is(&wq) == on {
					say(p.Out, "%s unchanged", reference(&wq))
				} else if failed := field.set(cmd.Context(), c, &wq, on); failed != nil {
					err = errors.Join(err, failed)
				} else {
					say(p.Out, "%s %s", reference(&wq), done)
				}
			}
			return err
		},
	}
	chosen.addFlags(cmd)
	cmd.Flags().BoolVar(&all, "all", false, "Every WorkQueue in the namespace")
	return cmd
}

// set removes the field to clear it, so that the plugin is left owning nothing that a manifest may set.
func (t toggle) set(ctx context.Context, c cluster, wq *v1alpha1.WorkQueue, on bool) error {
	value := "null"
	if on {
		value = "true"
	}
	if t.check != nil {
		if err := t.check(wq); err != nil {
			return err
		}
	}
	return c.Patch(ctx, wq, client.RawPatch(types.MergePatchType, fmt.Appendf(nil, t.patch, value)))
}

func (c cluster) setSuspend(ctx context.Context, wq *v1alpha1.WorkQueue, suspend bool) error {
	return suspension.set(ctx, c, wq, suspend)
}

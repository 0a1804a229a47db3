package plugin

import (
	"fmt"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/api/v1alpha1"
)

var pausing = toggle{
	is:    func(wq *v1alpha1.WorkQueue) bool { return wq.Spec.Workers != nil && wq.Spec.Workers.Paused },
	patch: `{"spec":{"workers":{"paused":%s}}}`,
	check: func(wq *v1alpha1.WorkQueue) error {
		switch {
		case wq.Spec.Workers == nil || wq.Spec.Workers.EffectiveSidecar() == nil:
			return fmt.Errorf("%s has no sidecar, which is what holds messages back. Add spec.workers.sidecar: {}", reference(wq))
		case wq.Spec.Suspend:
			return fmt.Errorf("%s is suspended, so its pods would not be told. Resume it first", reference(wq))
		}
		return nil
	},
}

func (p *plugin) pauseCommand() *cobra.Command {
	return p.switchCommand("pause", "Have the workers take no new message; running jobs finish", "paused", pausing, true)
}

func (p *plugin) unpauseCommand() *cobra.Command {
	return p.switchCommand("unpause", "Have paused workers take messages again", "unpaused", pausing, false)
}

func init() { commands = append(commands, (*plugin).pauseCommand, (*plugin).unpauseCommand) }

package plugin

import (
	"context"
	"fmt"
	"time"

	"github.com/spf13/cobra"
)

const (
	defaultDeadShown = 10
	// maxDeadShown and maxBodyShown bound the memory that the command needs.
	maxDeadShown = 1000
	maxBodyShown = 64 << 10
	formatJSON   = "json"
)

type deadCommand struct {
	plugin  *plugin
	flags   dlqFlags
	groupBy grouping
	format  string
}

func newDeadCommand(p *plugin) *cobra.Command {
	d := &deadCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "dead NAME",
		Short: "Show or count the messages in the dead-letter queue (DLQ) and why they failed, without removing them",
		Example: "  kubectl workqueue dead tasks --group-by error\n" +
			"  kubectl workqueue dead tasks --group-by header:task\n" +
			"  kubectl workqueue dead tasks --reason rejected --since 1h",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              d.run,
	}
	d.flags.addFlags(cmd, fmt.Sprintf("How many messages to show at most (default %d), or to count with --group-by", defaultDeadShown))
	d.flags.addLeaderTimeoutFlag(cmd)
	cmd.Flags().Func("group-by", "Count the messages by this `key`: "+groupByKeys, d.groupBy.setKey)
	cmd.Flags().StringVarP(&d.format, "output", "o", "", "The output format: json prints one object on each line")
	refuseRepeats(cmd, "group-by")
	return cmd
}

func (d *deadCommand) run(cmd *cobra.Command, args []string) error {
	if err := d.complete(cmd); err != nil {
		return err
	}
	ctx := cmd.Context()
	// With a filter or a grouping, the command may pass, and hold, every message of the queue.
	mayHoldAll := d.groupBy.isSet() || d.flags.filter.isSet()
	session, err := openDLQSession(ctx, d.plugin, args[0], &d.flags, dlqAccess{command: "dead", requeues: true, exclusive: mayHoldAll})
	if err != nil {
		return err
	}
	defer session.close()
	defer session.mentionUnmoved(ctx)

	show := d.showMessages
	if d.groupBy.isSet() {
		show = d.showGroups
	}
	if err := show(ctx, session); err != nil {
		return err
	}
	session.mentionLeftOut()
	return nil
}

// complete checks the flags, and fills in the default limit.
func (d *deadCommand) complete(cmd *cobra.Command) error {
	showsMessages := !d.groupBy.isSet()
	limitInRange := d.flags.limit >= 1 && d.flags.limit <= maxDeadShown
	if showsMessages && cmd.Flags().Changed("limit") && !limitInRange {
		return usageError(cmd, fmt.Errorf("--limit is %d, but must be from 1 to %d", d.flags.limit, maxDeadShown))
	}
	if d.format != "" && d.format != formatJSON {
		return usageError(cmd, fmt.Errorf("--output is %q, but the only format is json", d.format))
	}
	if err := d.flags.complete(cmd); err != nil {
		return err
	}
	if showsMessages && d.flags.limit == unlimited {
		d.flags.limit = defaultDeadShown
	}
	return nil
}

// showMessages prints only once the messages are back in their queue, so that a pager holds none.
func (d *deadCommand) showMessages(ctx context.Context, session *dlqSession) error {
	var messages []deadMessage
	if err := session.peek(ctx, maxBodyShown, func(m deadMessage) { messages = append(messages, m) }); err != nil {
		return err
	}
	if d.format == formatJSON {
		return writeDeadMessagesAsJSON(d.plugin.Out, messages)
	}
	if len(messages) == 0 {
		session.printNoMessages()
		return nil
	}
	printDeadMessages(d.plugin.Out, messages, len(session.queues) > 1, time.Now())

	limit := d.flags.limit
	if len(messages) < limit {
		return nil
	}
	total, err := session.countAll(ctx)
	switch {
	case total > limit && d.flags.filter.isSet():
		say(d.plugin.ErrOut, "These are the first %d that match. See more with --limit, or count them with --group-by.", limit)
	case total > limit:
		say(d.plugin.ErrOut, "These are the first %d of %d. See more with --limit.", limit, total)
	}
	return err
}

func (d *deadCommand) showGroups(ctx context.Context, session *dlqSession) error {
	if err := session.peek(ctx, 0, d.groupBy.add); err != nil {
		return err
	}
	switch {
	case len(d.groupBy.groups) == 0:
		session.printNoMessages()
	case d.format == formatJSON:
		return d.groupBy.writeJSON(d.plugin.Out)
	default:
		d.groupBy.printTable(d.plugin.Out, time.Now())
	}
	return nil
}

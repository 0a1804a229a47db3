package plugin

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
)

const (
	defaultDeadShown = 10
	// maxDeadShown and maxBodyShown bound what a look keeps in memory.
	maxDeadShown = 1000
	maxBodyShown = 64 << 10
)

func (p *plugin) deadCommand() *cobra.Command {
	var t triage
	var output string
	var groups grouping
	cmd := &cobra.Command{
		Use:               "dead NAME",
		Short:             "Show or count dead messages and why they failed, and leave them where they are",
		Example:           "  kubectl workqueue dead tasks --group-by header:task\n  kubectl workqueue dead tasks --reason rejected --since 1h",
		Args:              oneName,
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			grouped := groups.keyOf != nil
			if !grouped && cmd.Flags().Changed("limit") && (t.limit < 1 || t.limit > maxDeadShown) {
				return usageError(cmd, fmt.Errorf("--limit is %d, but must be from 1 to %d", t.limit, maxDeadShown))
			}
			if output != "" && output != "json" {
				return usageError(cmd, fmt.Errorf("--output is %q, but the only format is json", output))
			}
			if err := t.check(cmd); err != nil {
				return err
			}
			s, err := p.startTriage(cmd.Context(), &t, args[0], purpose{verb: "dead", passesOver: true, alone: grouped || t.filters()})
			if err != nil {
				return err
			}
			defer s.close()
			if grouped {
				return s.showGroups(cmd.Context(), &groups, output == "json")
			}
			return s.showDead(cmd.Context(), output == "json")
		},
	}
	t.addFlags(cmd, fmt.Sprintf("How many messages to show at most (default %d), or to count with --group-by", defaultDeadShown))
	cmd.Flags().Func("group-by", "Count the messages by this `key`: "+groupKeys, groups.set)
	cmd.Flags().StringVarP(&output, "output", "o", "", "json, for one object a line")
	return cmd
}

// look gives the number that matched.
func (s *sitting) look(ctx context.Context, bodyBytes int, see func(shownMessage)) (int, error) {
	return s.each("matched", func(q deadQueue, sieve deadletter.Scanner) (int, error) {
		return sieve.Peek(ctx, s.Conn, bodyBytes, func(m failure.Message) { see(shownMessage{m, q.work}) })
	})
}

// showDead prints once the messages are back, so that a pager holds none.
func (s *sitting) showDead(ctx context.Context, asJSON bool) error {
	if s.limit == unlimited {
		s.limit = defaultDeadShown
	}
	var messages []shownMessage
	switch _, err := s.look(ctx, maxBodyShown, func(m shownMessage) { messages = append(messages, m) }); {
	case err != nil:
		return err
	case asJSON:
		return writeDeadJSON(s.p.Out, messages)
	case len(messages) == 0:
		s.sayNone()
	}
	writeDead(s.p.Out, messages, len(s.queues) > 1, time.Now())
	if len(messages) < s.limit {
		return nil
	}
	total, err := s.count(ctx)
	switch {
	case s.filters() && total > s.limit:
		say(s.p.ErrOut, "These are the oldest %d that match. See more with --limit, or count them with --group-by.", s.limit)
	case total > s.limit:
		say(s.p.ErrOut, "These are the oldest %d of %d. See more with --limit.", s.limit, total)
	}
	return err
}

func (s *sitting) count(ctx context.Context) (total int, err error) {
	for _, q := range s.queues {
		n, failed := s.sieve(q, "matched").Count(ctx, s.Conn)
		total, err = total+n, errors.Join(err, failed)
	}
	return total, err
}

func (s *sitting) sayNone() {
	place := fmt.Sprintf("queue %q", s.queues[0].name)
	if len(s.queues) > 1 {
		place = plural(len(s.queues), "queue")
	}
	if s.filters() {
		place += " match"
	}
	say(s.p.ErrOut, "No dead messages in %s.", place)
}

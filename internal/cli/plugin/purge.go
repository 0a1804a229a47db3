package plugin

import (
	"bufio"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"workqueue.dev/operator/internal/broker/deadletter"
	"workqueue.dev/operator/internal/broker/failure"
)

func (p *plugin) purgeCommand() *cobra.Command {
	var t triage
	var path string
	var yes bool
	cmd := &cobra.Command{
		Use:               "purge NAME",
		Short:             "Remove dead messages, after showing how many and asking",
		Example:           "  kubectl workqueue purge tasks --reason expired --save expired.jsonl",
		Args:              oneName,
		ValidArgsFunction: p.completeOneName,
		RunE: func(cmd *cobra.Command, args []string) error {
			ctx := cmd.Context()
			if err := t.check(cmd); err != nil {
				return err
			}
			if cmd.Flags().Changed("save") && (path == "" || path == "-") {
				return usageError(cmd, errors.New("--save needs the name of a new file"))
			}
			if _, err := os.Lstat(path); path != "" && !errors.Is(err, fs.ErrNotExist) {
				return cmp.Or(err, fmt.Errorf("%s exists, and may hold the only copy of other messages. Give --save a new name", path))
			}
			s, err := p.startTriage(ctx, &t, args[0], purpose{verb: "purge", passesOver: t.filters(), alone: true})
			if err != nil {
				return err
			}
			defer s.close()
			counts, err := s.countDoomed(ctx)
			if err != nil || len(counts) == 0 {
				return err
			}
			if !yes && !p.confirm(ctx, path) {
				return errors.New("nothing was removed. Answer y, or add --yes")
			}
			return s.purge(ctx, counts, path)
		},
	}
	t.addFlags(cmd, "Remove at most this many, oldest first")
	cmd.Flags().StringVar(&path, "save", "", "First write each message to this new `file`, as a JSON line that publish reads back")
	cmd.Flags().BoolVarP(&yes, "yes", "y", false, "Do not ask")
	return cmd
}

// countDoomed shows and gives how many messages each queue is to lose. No more are removed.
func (s *sitting) countDoomed(ctx context.Context) (map[string]int, error) {
	counts := map[string]int{}
	_, err := s.each("matched", func(q deadQueue, sieve deadletter.Scanner) (int, error) {
		total, err := sieve.Count(ctx, s.Conn)
		doomed := min(total, sieve.Limit)
		if err == nil && s.filters() {
			doomed, err = sieve.Peek(ctx, s.Conn, 0, func(failure.Message) {})
		}
		if err == nil && doomed > 0 {
			counts[q.name] = doomed
			say(s.p.ErrOut, "To remove from queue %q: %d of %s.", q.name, doomed, plural(total, "message"))
		}
		return doomed, err
	})
	if err == nil && len(counts) == 0 {
		s.sayNone()
	}
	return counts, err
}

func (p *plugin) confirm(ctx context.Context, path string) bool {
	if path == "" {
		say(p.ErrOut, "Remove them for good, with no copy? [y/N]")
	} else {
		say(p.ErrOut, "Save them to %s and remove them? [y/N]", path)
	}
	answer := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(p.In).ReadString('\n') // no answer is no
		answer <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case word := <-answer:
		return word == "y" || word == "yes"
	case <-ctx.Done():
		return false
	}
}

func (s *sitting) purge(ctx context.Context, counts map[string]int, path string) (err error) {
	var file *os.File
	kept := ""
	if path != "" {
		if file, err = createDurably(path); err != nil {
			return err
		}
		defer file.Close()
		kept = ", saved in " + path
	}
	removed, err := s.each("removed", func(q deadQueue, sieve deadletter.Scanner) (int, error) {
		if sieve.Limit = counts[q.name]; file == nil {
			return sieve.Purge(ctx, s.Conn, nil)
		}
		return sieve.Purge(ctx, s.Conn, func(batch []failure.Message) error { return save(file, q.work, batch) })
	})
	if err != nil {
		return fmt.Errorf("%w. It had removed %s%s", err, plural(removed, "message"), kept)
	}
	say(s.p.Out, "%s purged: removed %s%s", reference(s.wq), plural(removed, "message"), kept)
	return nil
}

func createDurably(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o600)
	if err != nil {
		return nil, err
	}
	// A new name is on disk only once its folder is. Not every system can sync one.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_, _ = folder.Sync(), folder.Close()
	}
	return file, nil
}

// save returns once the batch is on disk.
func save(file *os.File, queue string, batch []failure.Message) error {
	lines := bufio.NewWriter(file)
	for _, m := range batch {
		if err := writeJSONLine(lines, savedOf(queue, m)); err != nil {
			return err
		}
	}
	return cmp.Or(lines.Flush(), file.Sync())
}

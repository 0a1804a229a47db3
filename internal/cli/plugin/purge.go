package plugin

import (
	"bufio"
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
	"workqueue.dev/operator/internal/cli/savedmessage"
)

// saveFileMode keeps the messages, which may hold personal data, from other users.
const saveFileMode = 0o600

type purgeCommand struct {
	plugin   *plugin
	flags    dlqFlags
	savePath string
	yes      bool
}

// A removal is what one queue is to lose.
type removal struct {
	count int
	// total is the number of messages that were ready in the queue.
	total int
	// listing says which messages those are. It is nil if they were only counted.
	listing deadletter.Listing
}

func newPurgeCommand(p *plugin) *cobra.Command {
	pc := &purgeCommand{plugin: p}
	cmd := &cobra.Command{
		Use:               "purge NAME",
		Short:             "Delete messages from the dead-letter queue, after showing how many and asking you to confirm",
		Example:           "  kubectl workqueue purge tasks --reason expired --save expired.jsonl",
		Args:              exactlyOneName,
		ValidArgsFunction: completeOneWorkQueue(p),
		RunE:              pc.run,
	}
	pc.flags.addFlags(cmd, "Remove at most this many messages, from one queue after another")
	pc.flags.addLeaderTimeoutFlag(cmd)
	cmd.Flags().StringVar(&pc.savePath, "save", "", "First write each message to this new `file`, as a JSON line that publish reads back")
	cmd.Flags().BoolVarP(&pc.yes, "yes", "y", false, "Do not ask for confirmation")
	refuseRepeats(cmd, "save")
	return cmd
}

func (pc *purgeCommand) run(cmd *cobra.Command, args []string) error {
	if err := pc.flags.complete(cmd); err != nil {
		return err
	}
	if err := pc.checkSavePath(cmd); err != nil {
		return err
	}
	ctx := cmd.Context()
	access := dlqAccess{command: "purge", requeues: pc.flags.filter.isSet(), exclusive: true}
	session, err := openDLQSession(ctx, pc.plugin, args[0], &pc.flags, access)
	if err != nil {
		return err
	}
	defer session.close()

	removals, err := pc.plan(ctx, session)
	if err != nil {
		return err
	}
	if len(removals) == 0 {
		session.printNoMessages()
		session.mentionLeftOut()
		return nil
	}
	session.mentionLeftOut()
	if !pc.yes {
		if !pc.confirm(ctx) {
			return errors.New("nothing was removed. Answer y, or add --yes")
		}
		if err := checkUnlistedQueues(ctx, session, removals); err != nil {
			return err
		}
	}
	return pc.remove(ctx, session, removals)
}

func (pc *purgeCommand) checkSavePath(cmd *cobra.Command) error {
	if !cmd.Flags().Changed("save") {
		return nil
	}
	if pc.savePath == "" || pc.savePath == "-" {
		return usageError(cmd, errors.New("--save needs the name of a new file"))
	}
	_, err := os.Lstat(pc.savePath)
	if err == nil {
		return fmt.Errorf("%s exists, and may hold the only copy of other messages. Give --save a new name", pc.savePath)
	}
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	return err
}

// plan prints and returns what each queue is to lose, for those that lose anything.
func (pc *purgeCommand) plan(ctx context.Context, session *dlqSession) (map[string]removal, error) {
	removals := map[string]removal{}
	_, err := session.scanEach("matched", func(q deadLetterQueue, scanner deadletter.Scanner) (int, error) {
		total, err := scanner.Count(ctx, session.broker.amqp)
		if err != nil || total == 0 {
			return 0, err
		}
		r := removal{count: min(total, scanner.Limit), total: total}
		// While the question waits for its answer, other messages can take the place of these.
		mustList := pc.flags.filter.isSet() || !pc.yes
		if mustList && !q.hasDeliveryLimit {
			r.listing, r.count, err = scanner.List(ctx, session.broker.amqp)
		}
		if err != nil || r.count == 0 {
			return 0, err
		}

		removals[q.name] = r
		say(pc.plugin.ErrOut, "To remove from queue %q: %d of %s.", q.name, r.count, plural(total, "message"))
		if mustList && r.listing == nil {
			say(pc.plugin.ErrOut, "That queue may have a delivery limit, so its messages were counted but not read. "+
				"If it still has %d when you answer, the first %d go, whichever they are by then.", total, r.count)
		}
		return r.count, nil
	})
	return removals, err
}

// checkUnlistedQueues fails if a queue whose messages were only counted has changed its length since.
func checkUnlistedQueues(ctx context.Context, session *dlqSession, removals map[string]removal) error {
	for _, q := range session.queues {
		r, isPlanned := removals[q.name]
		if !isPlanned || r.listing != nil {
			continue
		}
		total, err := session.newScanner(q, "matched").Count(ctx, session.broker.amqp)
		if err != nil {
			return err
		}
		if total != r.total {
			return fmt.Errorf("nothing was removed, because queue %q had %s and now has %d. Run this again, or add --yes",
				q.name, plural(r.total, "message"), total)
		}
	}
	return nil
}

// confirm asks the user. The end of the input, or an interrupt, counts as no.
func (pc *purgeCommand) confirm(ctx context.Context) bool {
	if pc.savePath == "" {
		say(pc.plugin.ErrOut, "Remove them permanently, with no copy? [y/N]")
	} else {
		say(pc.plugin.ErrOut, "Save them to %s and remove them? [y/N]", pc.savePath)
	}
	answers := make(chan string, 1)
	go func() {
		line, _ := bufio.NewReader(pc.plugin.In).ReadString('\n')
		answers <- strings.ToLower(strings.TrimSpace(line))
	}()
	select {
	case answer := <-answers:
		return answer == "y" || answer == "yes"
	case <-ctx.Done():
		return false
	}
}

// remove purges what the user has agreed to, and leaves the messages that have come since.
func (pc *purgeCommand) remove(ctx context.Context, session *dlqSession, removals map[string]removal) error {
	var file *os.File
	savedIn := ""
	if pc.savePath != "" {
		created, err := createSaveFile(pc.savePath)
		if err != nil {
			return err
		}
		defer created.Close()
		file = created
		savedIn = ", saved in " + pc.savePath
	}

	planned := 0
	removed, err := session.scanEach("removed", func(q deadLetterQueue, scanner deadletter.Scanner) (int, error) {
		r, isPlanned := removals[q.name]
		if !isPlanned {
			return 0, nil
		}
		planned += r.count
		scanner.Limit = r.count
		scanner.Only = r.listing
		if file == nil {
			return scanner.Purge(ctx, session.broker.amqp, nil)
		}
		return scanner.Purge(ctx, session.broker.amqp, func(batch []failure.Message) error { return saveBatch(file, q.workQueue, batch) })
	})
	if err != nil {
		return fmt.Errorf("%w. It had removed %s%s", err, plural(removed, "message"), savedIn)
	}
	say(pc.plugin.Out, "%s purged: removed %s%s", qualifiedName(session.wq), plural(removed, "message"), savedIn)
	if removed < planned {
		say(pc.plugin.ErrOut, "Something else, such as a redrive, had taken %d of the %s since they were counted. "+
			"No others were removed in their place.", planned-removed, plural(planned, "message"))
	}
	return nil
}

// createSaveFile fails if the file exists.
func createSaveFile(path string) (*os.File, error) {
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, saveFileMode)
	if err != nil {
		return nil, err
	}
	// A new file's name is on disk only once its folder is synced. Not every system can do that.
	if folder, err := os.Open(filepath.Dir(path)); err == nil {
		_ = folder.Sync()
		_ = folder.Close()
	}
	return file, nil
}

// saveBatch returns nil only once the batch is on disk, because the messages are then removed.
func saveBatch(file *os.File, workQueue string, batch []failure.Message) error {
	buffered := bufio.NewWriter(file)
	for _, m := range batch {
		if err := writeJSONLine(buffered, savedmessage.NewLine(workQueue, m)); err != nil {
			return err
		}
	}
	if err := buffered.Flush(); err != nil {
		return err
	}
	return file.Sync()
}

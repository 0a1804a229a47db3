package plugin

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/genericiooptions"

	"workqueue.dev/operator/internal/contract"
)

// The exit codes, which are kubectl's.
const (
	exitOK          = 0
	exitFailed      = 1
	exitInterrupted = 130
)

// A plugin is what all commands share: the standard streams and kubectl's connection flags.
type plugin struct {
	genericiooptions.IOStreams
	kubeFlags *genericclioptions.ConfigFlags
}

func (p *plugin) warn(format string, args ...any) { say(p.ErrOut, "Warning: "+format, args...) }

// commands has the function that builds each subcommand.
var commands = []func(*plugin) *cobra.Command{
	newTopCommand,
	newWhyCommand,
	newJobsCommand,
	newRecordCommand,
	newSuspendCommand,
	newResumeCommand,
	newPauseCommand,
	newUnpauseCommand,
	newReleaseCommand,
	newPublishCommand,
	newDeadCommand,
	newRedriveCommand,
	newPurgeCommand,
	newImportCommand,
	newVersionCommand,
}

// Run runs a command line, and returns its exit code. The end of ctx is an interrupt.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	p := &plugin{IOStreams: streams, kubeFlags: genericclioptions.NewConfigFlags(true)}
	root := newRootCommand(p)
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}

	// An error may have several lines, and say would show its newlines and tabs as escapes.
	for line := range strings.Lines(formatError(err)) {
		say(p.ErrOut, "%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitFailed
}

// formatError words an error as kubectl does.
func formatError(err error) string {
	if meta.IsNoMatchError(err) {
		return "error: this cluster has no WorkQueue resource. Install the operator, or choose another cluster with --context."
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Sprintf("Error from server (%s): %v", status.ErrStatus.Reason, err)
	}
	return "error: " + err.Error()
}

func newRootCommand(p *plugin) *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-workqueue",
		Short:             "Inspect and manage WorkQueues: RabbitMQ queues and their workers",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl workqueue"},
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	root.SetFlagErrorFunc(usageError)
	p.kubeFlags.AddFlags(root.PersistentFlags())
	for _, newCommand := range commands {
		root.AddCommand(newCommand(p))
	}
	// These fail only for a flag that does not exist.
	_ = root.RegisterFlagCompletionFunc("namespace", completeNamespaces(p))
	_ = root.RegisterFlagCompletionFunc("context", completeContexts(p))
	return root
}

func newVersionCommand(p *plugin) *cobra.Command {
	return &cobra.Command{
		Use:               "version",
		Short:             "Print the plugin's version",
		Args:              cobra.NoArgs,
		ValidArgsFunction: cobra.NoFileCompletions,
		Run:               func(*cobra.Command, []string) { say(p.Out, "%s", contract.Version) },
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
}

// exactlyOneName checks the arguments of a command that is about one WorkQueue.
func exactlyOneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("%s takes one name, but got %d", cmd.Name(), len(args)))
	}
	return nil
}

// rootCause returns why ctx has ended, if it has, since err is then only a consequence of that.
func rootCause(ctx context.Context, err error) error {
	if cause := context.Cause(ctx); cause != nil {
		return cause
	}
	return err
}

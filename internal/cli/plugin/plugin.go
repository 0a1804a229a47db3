// Package plugin is the commands of kubectl workqueue.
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

// A plugin is what all commands share.
type plugin struct {
	genericiooptions.IOStreams
	flags *genericclioptions.ConfigFlags
}

// commands make the subcommands. A command's own file may add it, in init.
var commands = []func(*plugin) *cobra.Command{
	(*plugin).topCommand, (*plugin).whyCommand, (*plugin).suspendCommand, (*plugin).resumeCommand, (*plugin).releaseCommand,
	(*plugin).publishCommand, (*plugin).deadCommand, (*plugin).redriveCommand, (*plugin).purgeCommand,
	(*plugin).importCommand, (*plugin).versionCommand,
}

// Run runs a command line, and gives its exit code. The end of ctx is an interrupt.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams) int {
	p := &plugin{IOStreams: streams, flags: genericclioptions.NewConfigFlags(true)}
	root := p.rootCommand()
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return exitOK
	}
	for line := range strings.Lines(describe(err)) {
		say(p.ErrOut, "%s", strings.ReplaceAll(strings.TrimSuffix(line, "\n"), "\t", "  "))
	}
	if ctx.Err() != nil {
		return exitInterrupted
	}
	return exitFailed
}

func describe(err error) string {
	if meta.IsNoMatchError(err) {
		return "error: this cluster has no WorkQueue resource. Install the operator, or choose another cluster with --context."
	}
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		return fmt.Sprintf("Error from server (%s): %v", status.ErrStatus.Reason, err)
	}
	return "error: " + err.Error()
}

func (p *plugin) rootCommand() *cobra.Command {
	root := &cobra.Command{
		Use:               "kubectl-workqueue",
		Short:             "See and steer WorkQueues: RabbitMQ queues and their workers",
		Annotations:       map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl workqueue"},
		SilenceErrors:     true,
		SilenceUsage:      true,
		CompletionOptions: cobra.CompletionOptions{DisableDefaultCmd: true},
	}
	root.SetIn(p.In)
	root.SetOut(p.Out)
	root.SetErr(p.ErrOut)
	root.SetFlagErrorFunc(usageError)
	p.flags.AddFlags(root.PersistentFlags())
	for _, command := range commands {
		root.AddCommand(command(p))
	}
	_ = root.RegisterFlagCompletionFunc("namespace", p.completeNamespaces) // it fails only for a flag that does not exist
	_ = root.RegisterFlagCompletionFunc("context", p.completeContexts)
	return root
}

func (p *plugin) versionCommand() *cobra.Command {
	return &cobra.Command{
		Use: "version", Short: "Print the plugin's version", Args: cobra.NoArgs, ValidArgsFunction: cobra.NoFileCompletions,
		Run: func(*cobra.Command, []string) { say(p.Out, "%s", contract.Version) },
	}
}

func usageError(cmd *cobra.Command, err error) error {
	return fmt.Errorf("%w\nSee '%s --help' for usage", err, cmd.CommandPath())
}

// oneName is the rule for the arguments of a command about one WorkQueue.
func oneName(cmd *cobra.Command, args []string) error {
	if len(args) != 1 {
		return usageError(cmd, fmt.Errorf("%s takes one name, but got %d", cmd.Name(), len(args)))
	}
	return nil
}

func (p *plugin) warn(format string, args ...any) { say(p.ErrOut, "Warning: "+format, args...) }

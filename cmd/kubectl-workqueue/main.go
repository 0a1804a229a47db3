// kubectl-workqueue is the kubectl plugin. Its commands are in internal/cli/plugin.
//
// For shell completion, kubectl runs a program named kubectl_complete-workqueue. A link to this one serves as that.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // A kubeconfig that works for kubectl must work here.

	"workqueue.dev/operator/internal/cli/plugin"
)

func main() {
	args := os.Args[1:]
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// The first signal lets a command put its messages back. A second one then kills the process.
	context.AfterFunc(ctx, stop)
	os.Exit(plugin.Run(ctx, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

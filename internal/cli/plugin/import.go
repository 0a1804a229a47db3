package plugin

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/resource"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/internal/cli/migrate"
)

func (p *plugin) importCommand() *cobra.Command {
	var paths []string
	var recursive bool
	var options migrate.Options
	cmd := &cobra.Command{
		Use:   "import (-f FILE | FILE)...",
		Short: "Print WorkQueues for KEDA's ScaledObjects and ScaledJobs, and the Topology Operator's Queues",
		Long: "Print WorkQueues for KEDA's ScaledObjects and ScaledJobs, and the Topology Operator's Queues, Bindings and Exchanges, and warn of what is not carried over.\n" +
			"TriggerAuthentications, RabbitmqClusters, Deployments and Secrets in the input help to find the vhost and the login. The cluster is not contacted.",
		Example: "  kubectl workqueue import --trial -R -f manifests/ >workqueues.yaml\n" +
			"  kubectl get scaledobjects,triggerauthentications,deployments -o yaml | kubectl workqueue import -f -",
		RunE: func(cmd *cobra.Command, args []string) error {
			if len(paths)+len(args) == 0 {
				return usageError(cmd, errors.New("give a file or a folder, or -f - for standard input"))
			}
			files, err := readFiles(slices.Concat(paths, args), recursive, p.In)
			if err != nil {
				return err
			}
			options.Namespace = *p.flags.Namespace
			result, err := migrate.Convert(files, options)
			if err != nil {
				return err
			}
			return p.printImport(result, options.Trial)
		},
	}
	cmd.Flags().StringSliceVarP(&paths, "filename", "f", nil, "A file or folder of YAML or JSON, or - for standard input")
	cmd.Flags().BoolVarP(&recursive, "recursive", "R", false, "Read the folders within a folder too")
	cmd.Flags().StringVar(&options.Secret, "secret", "", "The broker's Secret for every WorkQueue, in place of what the input leads to")
	cmd.Flags().BoolVar(&options.Trial, "trial", false, "Suspend the WorkQueues, so that they only show what they would do")
	return cmd
}

func (p *plugin) printImport(result migrate.Result, trial bool) error {
	// The WorkQueues come first, so that a new Deployment is configured as soon as it exists.
	if err := cmp.Or(printYAML(p.Out, result.WorkQueues), printYAML(p.Out, result.Deployments)); err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		p.warn("%s", warning)
	}
	if result.Skipped > 0 {
		say(p.ErrOut, "Skipped %s with no readable Kubernetes objects, such as templates or other tools' settings. Name one with -f to see why.", plural(result.Skipped, "file"))
	}
	if len(result.WorkQueues) == 0 {
		return errors.New("nothing to import: the input has no ScaledObject or ScaledJob (keda.sh), and no Queue (rabbitmq.com), that a WorkQueue can stand for")
	}
	if trial {
		say(p.ErrOut, "This is a trial: each WorkQueue has suspend: true, and changes nothing. Apply them, and compare with 'kubectl workqueue why NAME'.")
		say(p.ErrOut, "Ending it rolls each Deployment once. That first rollout is not yet drained, as the old pods have no sidecar: choose a quiet time.")
	}
	return nil
}

func printYAML[T any](w io.Writer, objects []T) error {
	for _, object := range objects {
		document, err := yaml.Marshal(object)
		if err != nil {
			return err
		}
		if _, err := fmt.Fprintf(w, "---\n%s", document); err != nil {
			return err
		}
	}
	return nil
}

func readFiles(paths []string, recursive bool, stdin io.Reader) (files []migrate.File, err error) {
	for _, path := range paths {
		if path == "-" {
			content, err := io.ReadAll(stdin)
			if err != nil {
				return nil, err
			}
			files = append(files, migrate.File{Name: "standard input", Content: content})
			continue
		}
		if info, err := os.Stat(path); err == nil && info.IsDir() {
			path += string(filepath.Separator) // so that a link to a folder is followed
		}
		found, err := resource.ExpandPathsToFileVisitors(nil, path, recursive, resource.FileExtensions, nil)
		if err != nil {
			return nil, err
		}
		for _, visitor := range found {
			file := migrate.File{Name: visitor.(*resource.FileVisitor).Path}
			file.InFolder = file.Name != path
			// A link in a folder may lead nowhere, and is then skipped.
			if file.Content, err = os.ReadFile(file.Name); err != nil && (!file.InFolder || !errors.Is(err, fs.ErrNotExist)) {
				return nil, err
			}
			files = append(files, file)
		}
	}
	return files, nil
}

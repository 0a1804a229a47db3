package plugin

import (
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
	"workqueue.dev/operator/internal/contract"
)

type importCommand struct {
	plugin    *plugin
	paths     []string
	recursive bool
	options   migrate.Options
}

func newImportCommand(p *plugin) *cobra.Command {
	ic := &importCommand{plugin: p}
	cmd := &cobra.Command{
		Use:   "import (-f FILE | FILE)...",
		Short: "Convert KEDA's ScaledObjects and ScaledJobs, and the Topology Operator's Queues, to WorkQueues",
		Long: "Print WorkQueues for KEDA's ScaledObjects and ScaledJobs, and the Topology Operator's Queues, Bindings and Exchanges, " +
			"and warn of what is not carried over.\n" +
			"TriggerAuthentications, RabbitmqClusters, Deployments and Secrets in the input help to find the vhost and the credentials. " +
			"For each Deployment, it also prints what to change so that the worker connects to the sidecar. " +
			"The cluster is not contacted.",
		Example: "  kubectl workqueue import --trial -R -f manifests/ >workqueues.yaml\n" +
			"  kubectl get scaledobjects,triggerauthentications,deployments -o yaml | kubectl workqueue import -f -",
		RunE: ic.run,
	}
	flags := cmd.Flags()
	flags.StringSliceVarP(&ic.paths, "filename", "f", nil, "A file or folder of YAML or JSON, or - for standard input")
	flags.BoolVarP(&ic.recursive, "recursive", "R", false, "Also read the subfolders of each folder")
	flags.StringVar(&ic.options.Secret, "secret", "", "Use this broker Secret in every WorkQueue, instead of the one found from the input")
	flags.BoolVar(&ic.options.Trial, "trial", false, "Suspend the WorkQueues, so that they only show what they would do")
	return cmd
}

func (ic *importCommand) run(cmd *cobra.Command, args []string) error {
	paths := slices.Concat(ic.paths, args)
	if len(paths) == 0 {
		return usageError(cmd, errors.New("give a file or a folder, or -f - for standard input"))
	}
	var files []migrate.File
	for _, path := range paths {
		found, err := ic.read(path)
		if err != nil {
			return err
		}
		files = append(files, found...)
	}
	ic.options.Namespace = *ic.plugin.kubeFlags.Namespace
	result, err := migrate.Convert(files, ic.options)
	if err != nil {
		return err
	}
	return ic.print(result)
}

// read returns a file, the manifests of a folder, or standard input.
func (ic *importCommand) read(path string) ([]migrate.File, error) {
	if path == "-" {
		content, err := io.ReadAll(ic.plugin.In)
		return []migrate.File{{Name: "standard input", Content: content}}, err
	}
	if info, err := os.Stat(path); err == nil && info.IsDir() {
		path += string(filepath.Separator) // With this, a link to a folder is followed.
	}
	visitors, err := resource.ExpandPathsToFileVisitors(nil, path, ic.recursive, resource.FileExtensions, nil)
	if err != nil {
		return nil, err
	}

	var files []migrate.File
	for _, visitor := range visitors {
		name := visitor.(*resource.FileVisitor).Path
		inFolder := name != path
		content, err := os.ReadFile(name)
		// A broken link in a folder is passed on as an empty file, and so is counted as skipped.
		isBrokenLink := inFolder && errors.Is(err, fs.ErrNotExist)
		if err != nil && !isBrokenLink {
			return nil, err
		}
		files = append(files, migrate.File{Name: name, Content: content, InFolder: inFolder})
	}
	return files, nil
}

func (ic *importCommand) print(result migrate.Result) error {
	p := ic.plugin
	// The WorkQueues come first, so that a new Deployment is configured as soon as it exists.
	if err := printYAML(p.Out, result.WorkQueues); err != nil {
		return err
	}
	if err := printYAML(p.Out, result.Deployments); err != nil {
		return err
	}
	for _, warning := range result.Warnings {
		p.warn("%s", warning)
	}
	for _, edit := range result.Edits {
		printDeploymentEdit(p.ErrOut, edit)
	}
	if result.Skipped > 0 {
		say(p.ErrOut, "Skipped %s with no readable Kubernetes objects, such as templates or other tools' settings. "+
			"Name one with -f to see why.", plural(result.Skipped, "file"))
	}
	hasAdvice := slices.ContainsFunc(result.Edits, migrate.DeploymentEdit.HasBrokerSettings)
	if len(result.WorkQueues) == 0 && !hasAdvice {
		return errors.New("nothing to import: the input has no ScaledObject or ScaledJob (keda.sh), " +
			"and no Queue (rabbitmq.com), that a WorkQueue can stand for")
	}
	if ic.options.Trial && len(result.WorkQueues) > 0 {
		say(p.ErrOut, "This is a trial: each WorkQueue has suspend: true, and changes nothing. "+
			"Apply them, and compare with 'kubectl workqueue why NAME'.")
		say(p.ErrOut, "Ending it rolls each Deployment once. "+
			"That first rollout is not yet drained, as the old pods have no sidecar: choose a quiet time.")
	}
	return nil
}

// printDeploymentEdit prints advice, and not objects to apply, because the Deployment's manifest is the user's to change.
func printDeploymentEdit(w io.Writer, edit migrate.DeploymentEdit) {
	say(w, "")
	if edit.WorkQueue == "" && !edit.HasBrokerSettings() {
		say(w, "%s (%s) has no RabbitMQ address that import can recognize, and no ScaledObject.", edit.Deployment, edit.File)
		return
	}

	if edit.WorkQueue == "" {
		say(w, "%s (%s): if it is a worker, write a WorkQueue for it that has this in its spec:", edit.Deployment, edit.File)
	} else {
		say(w, "%s (%s): to give it the sidecar, add this to the spec of WorkQueue %q:", edit.Deployment, edit.File, edit.WorkQueue)
	}
	say(w, "  workers:")
	say(w, "    targetRef: {name: %q}", edit.Name)
	if edit.HasOtherContainers {
		say(w, "    container: %q", edit.Container)
	}
	say(w, "    sidecar: {}")
	if len(edit.Env) > 0 {
		say(w, "    env:")
	}
	for _, env := range edit.Env {
		say(w, "    - {name: %s, value: %q}", env.Name, env.Value)
	}
	if !edit.HasBrokerSettings() {
		say(w, "The input does not show where the worker gets the broker's address. In workers.env, "+
			"set its URL to $(%s), or its host to 127.0.0.1 and its port to %d.", contract.EnvURL, contract.SidecarPort)
	}

	if edit.Replicas != nil || len(edit.RemoveEnv) > 0 {
		say(w, "Remove these from the Deployment:")
	}
	if edit.Replicas != nil {
		say(w, "  replicas: %d   (once the WorkQueue scales it)", *edit.Replicas)
	}
	for _, name := range edit.RemoveEnv {
		say(w, "  - name: %s   (with its value, in the env of container %q)", name, edit.Container)
	}
	if edit.HasURLArgument {
		say(w, "Replace the broker's URL with $(%s) in the command or args of container %q.", contract.EnvURL, edit.Container)
	}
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

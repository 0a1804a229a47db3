package migrate

import (
	"encoding/json"
	"maps"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/contract"
)

const (
	sidecarHost = "127.0.0.1"
	// unusedCredential stands in for a user or a password, since the sidecar accepts any.
	unusedCredential = "unused"
)

// These recognize a broker's setting by the name of its environment variable, in upper case.
var (
	namesBroker       = regexp.MustCompile(`RABBIT|AMQP|BROKER|(^|_)R?MQ(_|$)`)
	namesOtherService = regexp.MustCompile(`KAFKA|MQTT|STOMP|REDIS|ACTIVE_?MQ|MANAGEMENT|MGMT|HTTP|(^|_)API(_|$)`)
	namesURL          = regexp.MustCompile(`(URL|URI|DSN|CONNECTION_?STRING|BROKER)$|^RABBIT(MQ)?$|^CONNECTIONSTRINGS_`)
	namesHost         = regexp.MustCompile(`(HOSTS?|HOST_?NAME|SERVER|ADDR|ADDRESS|ADDRESSES)$`)
	namesVhost        = regexp.MustCompile(`(VIRTUAL|(^|_|MQ|AMQP)V)_?HOST(_?NAME)?$`)
	namesPort         = regexp.MustCompile(`(_|MQ|AMQP)PORT$`)
	namesCredential   = regexp.MustCompile(`(USER|USER_?NAME|LOGIN|PASS|PASSWORD|PASSWD|PWD)$`)
	namesTLSSwitch    = regexp.MustCompile(`(SSL|TLS)(_+ENABLED?)?$`)
)

// plainAddress is a host, perhaps with a port.
var plainAddress = regexp.MustCompile(`^[\w.-]+(:\d+)?$`)

// A DeploymentEdit is what the user has to change so that a Deployment's worker connects to the sidecar.
// It has the names of environment variables, but never their present values, which may be passwords.
type DeploymentEdit struct {
	// Deployment and File describe the Deployment for the user, and Name is its name alone.
	Deployment string
	File       string
	Name       string
	// WorkQueue is the imported one that targets the Deployment, or "" if there is none.
	WorkQueue string
	// Container is the worker's.
	Container          string
	HasOtherContainers bool

	// Env is for the WorkQueue's workers.env.
	Env []v1alpha1.EnvVar
	// RemoveEnv names those of Env that the container's own env states, which would win over the WorkQueue's.
	RemoveEnv []string
	// HasURLArgument is true if the broker's URL is in the container's command or arguments.
	HasURLArgument bool
	// Replicas is nil if the Deployment does not state them.
	Replicas *int32
}

// HasBrokerSettings reports whether the input shows how the worker is told where its broker is.
func (e DeploymentEdit) HasBrokerSettings() bool { return len(e.Env) > 0 || e.HasURLArgument }

func planDeploymentEdits(in input, drafts []*draft) []DeploymentEdit {
	var edits []DeploymentEdit
	for _, o := range in {
		if o.kind() != kindDeployment {
			continue
		}
		var spec struct {
			Replicas *int32                 `json:"replicas"`
			Template corev1.PodTemplateSpec `json:"template"`
		}
		if err := json.Unmarshal(o.Spec, &spec); len(o.Spec) > 0 && err != nil {
			o.warn("the edits for the sidecar are not shown: %v.", explainTypeError("spec", err))
			continue
		}
		if len(spec.Template.Spec.Containers) == 0 {
			continue // It is a patch of some other Deployment.
		}
		edit := planDeploymentEdit(in, o, spec.Template.Spec.Containers, findDraftTargeting(drafts, o))
		edit.Replicas = spec.Replicas
		edits = append(edits, edit)
	}
	return edits
}

// findDraftTargeting returns nil if no draft has the Deployment as its workers.
func findDraftTargeting(drafts []*draft, deployment *object) *draft {
	for _, d := range drafts {
		workers := d.wq.Spec.Workers
		hasTarget := workers != nil && workers.TargetRef.Name == deployment.Metadata.Name
		if hasTarget && sameNamespace(d.wq.Namespace, deployment.Metadata.Namespace) {
			return d
		}
	}
	return nil
}

// planDeploymentEdit takes for the worker the container that KEDA names, or else the first that has a
// broker's settings, or else the first. The draft may be nil.
func planDeploymentEdit(in input, o *object, containers []corev1.Container, d *draft) DeploymentEdit {
	base := DeploymentEdit{Deployment: o.String(), File: o.file, Name: o.Metadata.Name, HasOtherContainers: len(containers) > 1}
	conn := &connection{}
	if d != nil {
		base.WorkQueue = d.wq.Name
		conn = d.connection
		isNamed := func(c corev1.Container) bool { return c.Name == d.wq.Spec.Workers.Container }
		if i := slices.IndexFunc(containers, isNamed); i >= 0 {
			containers = containers[i : i+1]
		}
	}

	r := resolver{in: in, namespace: o.Metadata.Namespace, podTemplate: findPodTemplate(in, o.Metadata.Namespace, o.Metadata.Name)}
	for _, container := range containers {
		if isBrokerImage(container.Image) {
			continue
		}
		if edit := withContainerEdits(base, r, conn, container); edit.HasBrokerSettings() {
			return edit
		}
	}
	base.Container = containers[0].Name
	return base
}

// isBrokerImage finds RabbitMQ's own container, whose environment variables have the same names as a worker's.
func isBrokerImage(image string) bool {
	name, _, _ := strings.Cut(path.Base(image), ":")
	return name == "rabbitmq"
}

func withContainerEdits(edit DeploymentEdit, r resolver, conn *connection, container corev1.Container) DeploymentEdit {
	edit.Container = container.Name
	for _, name := range listEnvNames(r, conn, container) {
		value, isBrokerSetting := sidecarValue(conn, name, r.envVar(name, container.Name))
		if !isBrokerSetting {
			continue
		}
		edit.Env = append(edit.Env, v1alpha1.EnvVar{Name: name, Value: value})
		if slices.ContainsFunc(container.Env, func(env corev1.EnvVar) bool { return env.Name == name }) {
			edit.RemoveEnv = append(edit.RemoveEnv, name)
		}
	}
	for _, word := range slices.Concat(container.Command, container.Args) {
		// A word can be a whole script for a shell.
		for part := range strings.FieldsSeq(word) {
			_, value := splitFlag(part)
			if conn.isBrokerURL(parameter{value: strings.Trim(value, `"'`)}) {
				edit.HasURLArgument = true
			}
		}
	}
	return edit
}

// listEnvNames returns the container's environment variables that the input shows and a WorkQueue can set.
func listEnvNames(r resolver, conn *connection, container corev1.Container) []string {
	var candidates []string
	for _, env := range container.Env {
		candidates = append(candidates, env.Name)
	}
	for _, from := range container.EnvFrom {
		for _, key := range listKeys(r, from) {
			candidates = append(candidates, from.Prefix+key)
		}
	}
	if len(container.EnvFrom) > 0 {
		candidates = append(candidates, conn.hostEnvVar) // Its source need not be in the input.
	}

	var names []string
	for _, name := range candidates {
		if isSettableEnvName(name) && !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return names
}

func isSettableEnvName(name string) bool {
	return len(validation.IsEnvVarName(name)) == 0 && !strings.HasPrefix(name, reservedEnvPrefix)
}

// listKeys returns the keys of a Secret or a ConfigMap, or none if it is not in the input.
func listKeys(r resolver, from corev1.EnvFromSource) []string {
	var source *object
	switch {
	case from.SecretRef != nil:
		source = r.in.find(kindSecret, r.namespace, from.SecretRef.Name)
	case from.ConfigMapRef != nil:
		source = r.in.find(kindConfigMap, r.namespace, from.ConfigMapRef.Name)
	}
	if source == nil {
		return nil
	}
	var data map[string]json.RawMessage
	_ = json.Unmarshal(source.Data, &data)
	_ = json.Unmarshal(source.StringData, &data) // This adds to the map.
	return slices.Sorted(maps.Keys(data))
}

// sidecarValue returns the value that points an environment variable at the sidecar. It goes by the
// present value where the input has one that tells, and otherwise by the name.
func sidecarValue(conn *connection, name string, setting parameter) (value string, isBrokerSetting bool) {
	setting.value = strings.TrimPrefix(setting.value, "py") // Celery also spells the scheme pyamqp.
	if conn.isBrokerURL(setting) {
		return sidecarURL, true
	}
	isOtherURL := strings.Contains(setting.value, "://")
	if isOtherURL {
		return "", false
	}
	if name == conn.hostEnvVar && !conn.usesManagementAPI {
		return sidecarURL, true
	}

	name = strings.ToUpper(name)
	if !namesBroker.MatchString(name) || namesOtherService.MatchString(name) {
		return "", false
	}
	port := strconv.Itoa(contract.SidecarPort)
	// A variable such as RABBITMQ_URL often holds only a host.
	hasHostForURL := namesURL.MatchString(name) && plainAddress.MatchString(setting.value)
	isHost := namesHost.MatchString(name) || hasHostForURL
	switch {
	case namesVhost.MatchString(name):
		return "", false // The sidecar accepts the worker's own vhost.
	case namesURL.MatchString(name) && setting.value == "":
		return sidecarURL, true
	case isHost && strings.Contains(setting.value, ":"):
		return net.JoinHostPort(sidecarHost, port), true
	case isHost:
		return sidecarHost, true
	case namesPort.MatchString(name):
		return port, true
	case namesCredential.MatchString(name):
		return unusedCredential, true
	case namesTLSSwitch.MatchString(name):
		return "false", true
	}
	return "", false
}

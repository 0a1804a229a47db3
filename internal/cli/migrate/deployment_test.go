package migrate_test

import (
	"strings"
	"testing"

	"workqueue.dev/operator/internal/cli/migrate"
)

func workerDeployment(spec, containers string) string {
	return object("apps/v1", "Deployment", "worker", "spec: {template: {spec: {containers: ["+containers+"]}}, "+spec+"}")
}

func onlyEdit(t *testing.T, result migrate.Result) migrate.DeploymentEdit {
	t.Helper()
	if len(result.Edits) != 1 {
		t.Fatalf("want one edit, got %+v, with %q", result.Edits, result.Warnings)
	}
	return result.Edits[0]
}

func TestADeploymentsBrokerSettingsArePointedAtTheSidecar(t *testing.T) {
	const hidden = "valueFrom: {secretKeyRef: {name: absent, key: k}}"
	for _, c := range []struct{ name, setting, want string }{
		{"ANYTHING", "value: 'amqps://app:" + password + "@mq'", "$(WORKQUEUE_URL)"},
		{"CELERY_BROKER_URL", "value: 'pyamqp://app@mq'", "$(WORKQUEUE_URL)"},
		{"CELERY_BROKER_URL", hidden, "$(WORKQUEUE_URL)"},
		{"CELERY_BROKER_URL", "value: 'redis://cache'", ""},
		{"RABBITMQ_HOST", "value: mq", "127.0.0.1"},
		{"RABBIT", "value: mq", "127.0.0.1"},
		{"RABBITMQ_URL", "value: 'mq:5672'", "127.0.0.1:5672"},
		{"RabbitMq__HostName", hidden, "127.0.0.1"},
		{"SPRING_RABBITMQ_ADDRESSES", "value: 'mq:5671'", "127.0.0.1:5672"},
		{"MQ_PORT", "value: '5671'", "5672"},
		{"AMQP_USER", "value: app", "unused"},
		{"RABBIT_PASS", "value: " + password, "unused"},
		{"SPRING_RABBITMQ_SSL_ENABLED", "value: 'true'", "false"},
		{"RABBITMQ_VHOST", "value: shop", ""},
		{"SPRING_RABBITMQ_VIRTUAL_HOST", "value: shop", ""},
		{"RABBITMQ_MANAGEMENT_PORT", "value: '15672'", ""},
		{"BROKER_TRANSPORT", "value: amqp", ""},
		{"KAFKA_BROKER_HOST", "value: kafka", ""},
		{"DB_PASSWORD", hidden, ""},
	} {
		t.Run(c.name+" "+c.setting, func(t *testing.T) {
			edit := onlyEdit(t, convert(t, workerDeployment("", "{name: app, env: [{name: "+c.name+", "+c.setting+"}]}")))
			if c.want == "" {
				wantYAML(t, edit.Env, "[]")
				return
			}
			wantYAML(t, edit.Env, "[{name: "+c.name+", value: '"+c.want+"'}]")
			wantYAML(t, edit.RemoveEnv, "["+c.name+"]")
		})
	}
}

func TestADeploymentsEditNamesItsWorkQueueAndWhatToRemove(t *testing.T) {
	settings := object("v1", "ConfigMap", "settings", "data: {HOST: mq, QUEUE: q}")
	containers := "{name: proxy}, {name: app, envFrom: [{prefix: RABBITMQ_, configMapRef: {name: settings}}], env: [" +
		"{name: RABBITMQ_PASSWORD, value: " + password + "}, {name: AUDIT_AMQP_URL, value: 'amqp://other-broker'}]}"
	result := convert(t, usableCredentials, settings, workerDeployment("replicas: 3", containers), scaledObject("", trigger("q", "")))
	wantYAML(t, onlyEdit(t, result), `
Deployment: Deployment worker
File: in.yaml
Name: worker
WorkQueue: tasks
Container: app
HasOtherContainers: true
Env: [{name: RABBITMQ_PASSWORD, value: unused}, {name: RABBITMQ_HOST, value: 127.0.0.1}]
RemoveEnv: [RABBITMQ_PASSWORD]
Replicas: 3`)
}

func TestABrokerURLInADeploymentsArgumentsIsFound(t *testing.T) {
	for _, args := range []string{"'--broker=URL'", "-b, 'URL'", `-c, 'celery -b "URL" worker'`} {
		container := "{name: app, args: [" + strings.ReplaceAll(args, "URL", "amqp://app:"+password+"@mq") + "]}"
		if !onlyEdit(t, convert(t, workerDeployment("", container))).HasURLArgument {
			t.Errorf("the URL in %s was not found", args)
		}
	}
}

func TestTheBrokersOwnDeploymentIsNotTakenForAWorker(t *testing.T) {
	container := "{name: mq, image: 'docker.io/rabbitmq:4', env: [{name: RABBITMQ_DEFAULT_USER, value: app}]}"
	if edit := onlyEdit(t, convert(t, workerDeployment("", container))); edit.HasBrokerSettings() {
		t.Errorf("got %+v", edit)
	}
}

package migrate_test

import (
	"strings"
	"testing"

	"workqueue.dev/operator/internal/cli/migrate"
)

func scaledJob(spec, job, pod string) string {
	if !strings.Contains(spec, "triggers") {
		spec = "triggers: [" + trigger("q", "queueLength: '1'") + "], " + spec
	}
	return keda("ScaledJob", "convert", "jobTargetRef: {template: {metadata: {labels: {team: media}}, spec: {"+pod+"}}, "+job+"}, "+spec)
}

func oneContainer(rest string) string { return "containers: [{name: w, image: convert, " + rest + "}]" }

// ofAnyScaledJob adds the warnings that every ScaledJob gets.
func ofAnyScaledJob(more ...string) []string {
	return append(more, "whose pods each take one message", "--cascade=orphan")
}

func TestAScaledJobBecomesADeploymentWithAPodForEachJob(t *testing.T) {
	result := convert(t, usableCredentials, scaledJob("minReplicaCount: 1, maxReplicaCount: 30, successfulJobsHistoryLimit: 5",
		"backoffLimit: 4, parallelism: 2, completions: 1", "restartPolicy: Never, activeDeadlineSeconds: 7200, colour: red, "+oneContainer("")))
	wantYAML(t, only(t, result).Spec, `
broker: {secretRef: {name: login}, vhost: /}
queue: {name: q}
workers: {targetRef: {name: convert}, sidecar: {}, jobsPerPod: 1, drainTimeout: 2h}
scaling: {minReplicas: 1, maxReplicas: 30, messagesPerPod: 1}`)
	wantYAML(t, result.Deployments, `
- apiVersion: apps/v1
  kind: Deployment
  metadata: {name: convert}
  spec:
    selector: {matchLabels: {workqueue.dev/deployment: convert}}
    template:
      metadata: {labels: {team: media, workqueue.dev/deployment: convert}}
      spec: {containers: [{name: w, image: convert}]}`)
	wantWarnings(t, result, ofAnyScaledJob("must dial the sidecar", "becomes drainTimeout", "parallelism", "backoffLimit", "template.spec.colour is not carried over")...)
}

func TestAScaledJobsWorkerIsPointedAtTheSidecar(t *testing.T) {
	const url = "amqp://app:" + password + "@mq.brokers.svc:5672"
	fromEnv := "triggers: [{type: rabbitmq, metadata: {queueName: q, vhostName: /, hostFromEnv: MQ}}]"
	for _, c := range []struct{ name, spec, container, env, left string }{
		{"a literal", "", "env: [{name: MQ, value: '" + url + "'}, {name: SIZE, value: big}]", "MQ", "env: [{name: SIZE, value: big}]"},
		{"KEDA's key", "", "env: [{name: MQ, valueFrom: {secretKeyRef: {name: login, key: uri}}}]", "MQ", ""},
		{"KEDA's variable", fromEnv, "env: [{name: MQ, valueFrom: {secretKeyRef: {name: absent, key: url}}}]", "MQ", ""},
		{"envFrom", fromEnv, "envFrom: [{secretRef: {name: absent}}]", "MQ", "envFrom: [{secretRef: {name: absent}}]"},
		{"arguments", "", "command: [run, '" + url + "'], args: ['--broker=" + url + "', a=b]", "", "command: [run, $(WORKQUEUE_URL)], args: [--broker=$(WORKQUEUE_URL), a=b]"},
		{"another broker or vhost", "", "args: ['amqp://audit', 'amqp://mq/results']", "", "args: ['amqp://audit', 'amqp://mq/results']"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := convert(t, usableCredentials, scaledJob(c.spec, "", oneContainer(c.container)))
			if c.env != "" {
				c.env = "[{name: " + c.env + ", value: $(WORKQUEUE_URL)}]"
			}
			wantYAML(t, only(t, result).Spec.Workers.Env, c.env)
			wantYAML(t, *result.Deployments[0].Spec.Template.Spec, oneContainer(c.left))
		})
	}
}

func TestAScaledJobsDeploymentReplacesNoOther(t *testing.T) {
	job := scaledJob("", "", oneContainer(""))
	result := convert(t, usableCredentials, object("apps/v1", "Deployment", "convert", ""), job)
	wantYAML(t, []string{*result.Deployments[0].Name, only(t, result).Spec.Workers.TargetRef.Name}, "[convert-2, convert-2]")
	convert(t, usableCredentials, strings.Replace(job, "name: convert", "name: "+strings.Repeat("long.", 50)+"x", 1))
}

func TestAScaledJobThatSumsItsTriggersIsNotWarnedOfTheSum(t *testing.T) {
	spec := "scalingStrategy: {multipleScalersCalculation: sum}, triggers: [" + trigger("a", "") + ", " + trigger("b", "") + "]"
	wantWarnings(t, convert(t, usableCredentials, scaledJob(spec, "", oneContainer(""))), ofAnyScaledJob("must dial the sidecar")...)
}

func TestATrialIsSuspendedAndStartsNoPod(t *testing.T) {
	result := convertFiles(t, migrate.Options{Trial: true},
		files(usableCredentials, scaledJob("", "", oneContainer("")), scaledObject("", trigger("a", "")), topology("Queue", "b", "name: b"))...)
	var suspended []bool
	for _, wq := range result.WorkQueues {
		suspended = append(suspended, wq.Spec.Suspend)
	}
	wantYAML(t, suspended, "[true, true, true]")
	wantYAML(t, result.Deployments[0].Spec.Replicas, "0")
}

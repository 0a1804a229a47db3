package migrate_test

import (
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
)

func TestEachScalingSettingIsCarriedOverOrWarnedOf(t *testing.T) {
	const kedaDefaults = "{maxReplicas: 100, messagesPerPod: 20, scaleDownDelay: 5m}"
	window := func(rest string) string {
		return "advanced: {horizontalPodAutoscalerConfig: {behavior: {scaleDown: {stabilizationWindowSeconds: 3600}" + rest + "}}}"
	}
	for _, c := range []struct{ spec, metadata, changed, warning string }{
		{},
		{spec: "minReplicaCount: 2, maxReplicaCount: 8", changed: "{minReplicas: 2, maxReplicas: 8}"},
		{spec: "maxReplicaCount: 0", changed: "maxReplicas: 1", warning: "spec.maxReplicaCount is 0"},
		{spec: "minReplicaCount: 200", changed: "minReplicas: 100", warning: "spec.minReplicaCount is 200"},
		{spec: "minreplicacount: 2", warning: "spec.minreplicacount is not carried over"},
		{spec: "minReplicaCount: 3, idleReplicaCount: 0", warning: "idleReplicaCount becomes minReplicas: 0"},
		{spec: "cooldownPeriod: 0", changed: "scaleDownDelay: 0s"},
		{spec: "cooldownPeriod: 2000000000", changed: "scaleDownDelay: 720h", warning: "becomes 2592000"},
		{spec: "cooldownPeriod: 10, minReplicaCount: 1", changed: "minReplicas: 1", warning: "only on the way to zero"},
		{spec: "cooldownPeriod: 10, " + window(""), changed: "scaleDownDelay: 1h", warning: "the longer"},
		{spec: window(", scaleUp: {}"), changed: "scaleDownDelay: 1h", warning: "behavior.scaleUp is not carried over"},
		{spec: "fallback: {replicas: 3}", changed: "fallbackReplicas: 3", warning: "becomes a floor"},
		{spec: "fallback: {replicas: 3, behavior: currentReplicasIfHigher, failureThreshold: 2}", changed: "fallbackReplicas: 3", warning: "failureThreshold"},
		{spec: "fallback: {replicas: 3, behavior: currentReplicas}"},
		{spec: "fallback: {replicas: 3, behavior: scalingModifiers}", warning: "spec.fallback is not carried over"},
		{spec: "advanced: {scalingModifiers: {}}"},
		{spec: "advanced: {scalingModifiers: {formula: a+b}}", warning: "no formula"},
		{spec: "advanced: {restoreToOriginalReplicaCount: true}", warning: "Set it to false first"},
		{metadata: "queueLength: '7'", changed: "messagesPerPod: 7"},
		{metadata: "mode: QueueLength, value: '0.5'", changed: "messagesPerPod: 1", warning: "one whole number"},
		{metadata: "mode: QueueLength, value: '1e30'", changed: "messagesPerPod: 2147483647", warning: "one whole number"},
		{metadata: "mode: MessageRate, value: '100'", changed: "messagesPerPod: null", warning: "MessageRate"},
		{metadata: "mode: ExpectedQueueConsumptionTime, value: '2.5'", changed: "{messagesPerPod: null, targetWait: 2.5s}", warning: "targetWait: 2.5s"},
		{metadata: "activationValue: '0', excludeUnacknowledged: 'false'"},
		{metadata: "activationValue: '10'", warning: "activationValue"},
		{metadata: "excludeUnacknowledged: 'true'", warning: "excludeUnacknowledged"},
		{metadata: "unsafeSsl: true", warning: "ca.crt"},
		{metadata: "timeout: '1000'", warning: "spec.triggers[0].metadata.timeout is not carried over"},
	} {
		t.Run(c.spec+c.metadata, func(t *testing.T) {
			var want v1alpha1.Scaling
			for _, layer := range []string{kedaDefaults, c.changed} {
				if err := yaml.Unmarshal([]byte(layer), &want); err != nil {
					t.Fatal(err)
				}
			}
			result := convert(t, usableCredentials, scaledObject(c.spec, trigger("q", c.metadata)))
			wantYAML(t, only(t, result).Spec.Scaling, string(must(yaml.Marshal(want))))
			wantWarnings(t, result, slices.Collect(strings.Lines(c.warning))...)
		})
	}
}

func TestFurtherTriggersOfTheVhostBecomeExtraQueues(t *testing.T) {
	result := convert(t, usableCredentials, scaledObject("",
		"{type: cpu}", trigger("a", "queueLength: '8'"), trigger("b", "queueLength: '4'"), trigger("b", ""), trigger("c", "vhostName: other")))
	wq := only(t, result)
	wantYAML(t, wq.Spec.Queue, "name: a")
	wantYAML(t, wq.Spec.Scaling, "{maxReplicas: 100, messagesPerPod: 4, scaleDownDelay: 5m, extraQueues: [{name: b}]}")
	wantWarnings(t, result, `spec.triggers[0], of type "cpu"`, "2 triggers adds up, where KEDA took the max. While all are busy there are up to 3 times as many pods",
		"become 4", "spec.triggers[4] is not carried over: it is on another broker or vhost")
}

func TestTriggersBeyondTheLimitAreWarnedOf(t *testing.T) {
	var triggers []string
	for i := range 66 {
		triggers = append(triggers, trigger(fmt.Sprint("q", i), ""))
	}
	wantWarnings(t, convert(t, usableCredentials, scaledObject("", triggers...)), "adds up", "spec.triggers[65] is not carried over")
}

func TestAPausedScaledObjectBecomesASuspendedWorkQueue(t *testing.T) {
	for annotation, want := range map[string]bool{"paused: 'true'": true, "paused-replicas: '0'": true, "paused: 'false'": false, "paused-scale-in: 'true'": false} {
		input := strings.Replace(scaledObject("", trigger("q", "")), "name: tasks", "name: tasks, annotations: {autoscaling.keda.sh/"+annotation+"}", 1)
		if got := only(t, convert(t, usableCredentials, input)).Spec.Suspend; got != want {
			t.Errorf("%s: suspend is %t", annotation, got)
		}
	}
}

func TestATriggersConnectionIsFollowedToItsVhostAndItsSecret(t *testing.T) {
	const (
		server  = "keda:" + password + "@mq"
		create  = `create the Secret "tasks-broker" with `
		noVhost = "does not tell the vhost"
	)
	secret := object("v1", "Secret", "login", "data: {URL: "+base64.StdEncoding.EncodeToString([]byte("amqp://"+server+"/jobs\n"))+"}")
	deployment := func(container string) string {
		return object("apps/v1", "Deployment", "worker", "spec: {template: {spec: {containers: [{name: w, "+container+"}]}}}")
	}
	for _, c := range []struct {
		name, metadata, auth, others, vhost string
		warnings                            []string
	}{
		{name: "in the trigger", metadata: "host: 'amqp://" + server + "/team%2Fa'", vhost: "team/a",
			warnings: []string{create + "uri from spec.triggers[0].metadata.host"}},
		{name: "vhostName wins", metadata: "vhostName: b, host: 'amqp://" + server + "/a'", vhost: "b", warnings: []string{create}},
		{name: "the management API", metadata: "host: 'https://" + server + "/prefix/%2F'", vhost: "/", warnings: []string{"managementUri, less its vhost"}},
		{name: "a slash in the password", metadata: "host: 'amqp://keda:12/" + password + "@mq'", warnings: []string{create, noVhost}},
		{name: "a variable", metadata: "hostFromEnv: MQ", vhost: "jobs",
			others:   secret + "\n---\n" + deployment("env: [{name: MQ, valueFrom: {secretKeyRef: {name: login, key: URL}}}]"),
			warnings: []string{create + `uri from key "URL" of Secret "login"`}},
		{name: "envFrom", metadata: "hostFromEnv: MQ_URL", vhost: "jobs",
			others: secret + "\n---\n" + deployment("envFrom: [{prefix: MQ_, secretRef: {name: login}}]"), warnings: []string{create + `uri from key "URL"`}},
		{name: "no Deployment", metadata: "hostFromEnv: MQ", warnings: []string{`the environment variable "MQ" of Deployment "worker"`, noVhost}},
		{name: "no authentication", auth: "name: auth", warnings: []string{`TriggerAuthentication "auth", which is not in the input`, noVhost}},
		{name: "the cluster's authentication", auth: "name: auth, kind: ClusterTriggerAuthentication",
			others:   keda("ClusterTriggerAuthentication", "auth", "secretTargetRef: [{parameter: host, name: login, key: uri}]"),
			warnings: []string{"in KEDA's namespace", noVhost}},
		{name: "a vault and a locked key", auth: "name: auth",
			others:   keda("TriggerAuthentication", "auth", "hashiCorpVault: {credential: {token: "+password+"}}, secretTargetRef: [{parameter: keyPassword, name: s, key: k}]"),
			warnings: []string{"spec.hashiCorpVault is not carried over", `"keyPassword" is not carried over`, create + "uri (amqp://", noVhost}},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := convert(t, c.others, scaledObject("", "{type: rabbitmq, authenticationRef: {"+c.auth+"}, metadata: {queueName: q, "+c.metadata+"}}"))
			wantYAML(t, only(t, result).Spec.Broker, fmt.Sprintf("{secretRef: {name: tasks-broker}, vhost: %q}", c.vhost))
			wantWarnings(t, result, c.warnings...)
		})
	}
}

func TestASecretThatTheOperatorCanReadIsKept(t *testing.T) {
	wantYAML(t, only(t, convert(t, usableCredentials, scaledObject("", trigger("q", "")))).Spec.Broker, "{secretRef: {name: login}, vhost: /}")
}

func TestARegularExpressionBecomesAPattern(t *testing.T) {
	const regex = "useRegex: 'true', pageSize: '500'"
	for _, c := range []struct {
		triggers    []string
		main, extra string
		warnings    []string
	}{
		{[]string{trigger("tenant-.*", regex)}, "workqueue.tasks", "[{pattern: tenant-.*}]", []string{"stays empty", "upper from lower case"}},
		{[]string{trigger("'(?i)^t-'", regex+", operation: sum"), trigger("q", "")}, "q", "[{pattern: '(?i)^t-'}]", []string{"adds up"}},
		{[]string{trigger("'(?i)t'", regex+", operation: max")}, "workqueue.tasks", "[{pattern: '(?i)t'}]", []string{"stays empty", `operation is "max"`}},
		{[]string{trigger(`'^mail\.out$'`, regex+", operation: avg")}, "mail.out", "[]", nil},
		{[]string{trigger("'^mail.out$'", regex)}, "workqueue.tasks", "[{pattern: '^mail.out$'}]", []string{"stays empty", "upper from lower case"}},
		{[]string{trigger("'^a$'", "useRegex: 'false'")}, "^a$", "[]", nil},
	} {
		t.Run(c.triggers[0], func(t *testing.T) {
			result := convert(t, usableCredentials, scaledObject("", c.triggers...))
			wantYAML(t, only(t, result).Spec.Queue.Name, c.main)
			wantYAML(t, only(t, result).Spec.Scaling.ExtraQueues, c.extra)
			wantWarnings(t, result, c.warnings...)
		})
	}
}

func cronTrigger(start, end, zone, replicas string) string {
	return fmt.Sprintf("{type: cron, metadata: {start: %q, end: %q, timezone: %q, desiredReplicas: %q}}", start, end, zone, replicas)
}

func TestACronTriggerBecomesASchedule(t *testing.T) {
	for _, c := range []struct{ start, end, replicas, want, warnings string }{
		{"0 8 * * MON-FRI", "30 18 * * 1-5", "5", "duration: 10h30m, minReplicas: 5", ""},
		{" 0  22 * * *", "0 6 * * *", "5", "duration: 8h, minReplicas: 5", ""},
		{"0 18 * * 5", "0 6 * * 1", "5", "duration: 60h, minReplicas: 5", ""},
		{"*/30 * * * *", "10,40 * * * *", "5", "duration: 10m, minReplicas: 5", ""},
		{"0 8 * * *", "0 9 * * *", "500", "duration: 1h, minReplicas: 100", "desiredReplicas is 500"},
		{"0 0 25 * *", "0 0 1 * *", "5", "", "schedules, which have fixed durations, cannot follow"},
		{"0 8 * * *", "0  8 * * *", "5", "", "its start equals its end"},
		{"0 0 1 6 *", "0 0 1 9 *", "5", "duration: 744h, minReplicas: 5", "the length of spec.triggers[0] is 2208h"},
		{"0 0 30 2 *", "0 9 * * *", "5", "", "never asks for a pod"},
		{"0 8 * * *", "0 9 * * *", "0", "", "never asks for a pod"},
	} {
		t.Run(c.start+" to "+c.end, func(t *testing.T) {
			result := convert(t, usableCredentials, scaledObject("", cronTrigger(c.start, c.end, "Europe/Berlin", c.replicas), trigger("q", "")))
			if c.want != "" {
				c.want = fmt.Sprintf("[{cron: %q, timeZone: Europe/Berlin, %s}]", strings.Join(strings.Fields(c.start), " "), c.want)
			}
			wantYAML(t, only(t, result).Spec.Scaling.Schedules, c.want)
			wantWarnings(t, result, slices.Collect(strings.Lines(c.warnings))...)
		})
	}
}

func TestACronTriggerOfVaryingLengthBecomesASchedulePerLength(t *testing.T) {
	for _, c := range []struct {
		start, end string
		want       []string
	}{
		{"0 22 * * 1-5", "0 6 * * 1-5", []string{"0 22 * * 1,2,3,4 for 8h", "0 22 * * 5 for 56h"}},
		{"0 8 * * 1-5", "0 18 * * *", []string{"0 8 * * 1,2,3,4 for 10h", "0 8 * * 5 for 58h"}},
		{"0 8 * * *", "0 18 * * 1-5", []string{"0 8 * * 1,2,3,4,5 for 10h"}},
		{"0 8,14 * * 1-5", "0 12,17 * * 1-5", []string{"0 14 * * 1-5 for 3h", "0 8 * * 1-5 for 4h"}},
		{"0,30 * * * *", "10,50 * * * *", []string{"0 * * * * for 10m", "30 * * * * for 20m"}},
	} {
		t.Run(c.start+" to "+c.end, func(t *testing.T) {
			result := convert(t, usableCredentials, scaledObject("", cronTrigger(c.start, c.end, "UTC", "5"), trigger("q", "")))
			var got []string
			for _, schedule := range only(t, result).Spec.Scaling.Schedules {
				got = append(got, fmt.Sprintf("%s for %s", schedule.Cron, schedule.Duration))
			}
			if !slices.Equal(got, c.want) {
				t.Errorf("got %q, want %q", got, c.want)
			}
			wantWarnings(t, result, "does not always end the same time")
		})
	}
}

func TestSchedulesBeyondTheLimitAreWarnedOf(t *testing.T) {
	triggers := append(slices.Repeat([]string{cronTrigger("0 8 1 * *", "0 9 1 * *", "UTC", "2")}, 33), trigger("q", ""))
	wantWarnings(t, convert(t, usableCredentials, scaledObject("", triggers...)), "spec.triggers[32] is not carried over")
}

func TestACAInASecretOfItsOwnBecomesCARef(t *testing.T) {
	for _, c := range []struct{ host, ca, broker, warning string }{
		{"name: login, key: uri", "name: pki, key: ca.crt", "secretRef: {name: login}, caRef: {name: pki}", ""},
		{"name: login, key: uri", "name: login, key: ca.crt", "secretRef: {name: login}", ""},
		{"name: mq-default-user, key: connection_string", "name: pki, key: ca.crt", "secretRef: {name: mq-default-user}, caRef: {name: pki}", "an administrator's"},
		{"name: login, key: host", "name: pki, key: ca.crt", "secretRef: {name: tasks-broker}, caRef: {name: pki}", `uri from key "host" of Secret "login".`},
		{"name: login, key: uri", "name: pki, key: root.pem", "secretRef: {name: tasks-broker}", `ca.crt from key "root.pem" of Secret "pki"`},
	} {
		t.Run(c.host+c.ca, func(t *testing.T) {
			auth := keda("TriggerAuthentication", "auth", "secretTargetRef: [{parameter: host, "+c.host+"}, {parameter: ca, "+c.ca+"}]")
			result := convert(t, auth, scaledObject("", trigger("q", "vhostName: v")))
			wantYAML(t, only(t, result).Spec.Broker, "{vhost: v, "+c.broker+"}")
			wantWarnings(t, result, slices.Collect(strings.Lines(c.warning))...)
		})
	}
}

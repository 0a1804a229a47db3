//go:build e2e

package e2e

import "testing"

// The service listens at once, and answers 404 for its first ten seconds. A job that began then would be dead.
func TestAWebServiceThatIsStillStartingGetsNoJob(t *testing.T) {
	t.Parallel()
	for name, probe := range map[string]string{
		"httpGet": "httpGet: {port: web, path: /ready}",
		"exec":    `exec: {command: [/replay, ready, "http://127.0.0.1:8080/ready"]}`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newSite(t)
			s.applyWorkQueue("concurrency: 4, handler: {http: {port: 8080}}", "maxReplicas: 1, scaleDownDelay: 5s")
			s.Apply(workerDeployment + `{name: worker, image: "localhost/replay:local", args: [serve, -listen, ":8080", -load-time, 10s], ` +
				`ports: [{name: web, containerPort: 8080}], readinessProbe: {periodSeconds: 1, timeoutSeconds: 5, ` + probe + `}}`)
			s.AwaitReady("tasks")
			s.AwaitPods(0)
			for range 20 {
				s.submit(0)
			}
			s.awaitAllDone()
		})
	}
}

//go:build integration

package v1alpha1_test

import (
	"testing"

	"sigs.k8s.io/controller-runtime/pkg/client"
)

func TestAHandlerThatCannotWorkIsRefused(t *testing.T) {
	with := func(fields string) string { return "workers: {targetRef: {name: w}, " + fields + "}\n" }
	const exec = "handler: {exec: {command: [x]}}"
	for _, c := range []struct{ spec, field, reason string }{
		{with(`handler: {http: {port: 80, path: "/100%"}}`), "handler.http.path", "percent-encoded"},
		{with(`handler: {http: {port: 80, path: "/a#b"}}`), "handler.http.path", "percent-encoded"},
		{with(`handler: {exec: {command: [""]}}`), "handler.exec.command", "begin with the program"},
		{with("handler: {http: {port: 5672}}"), "handler.http.port", "sidecar's own"},
		{with(exec + ", prefetch: 0"), "spec.workers.prefetch", "with a handler"},
		{with(exec + ", sidecar: {mode: DrainOnly}"), "sidecar.mode", "remove mode"},
		{with(exec) + "scaling: {maxReplicas: 2, extraQueues: [{pattern: a}]}", "scaling.extraQueues", "instead of a pattern"},
	} {
		wantRefusal(t, api.Create(t.Context(), object(t, "bad", c.spec), client.DryRunAll), c.field, c.reason)
	}
	if err := api.Create(t.Context(), object(t, "good", with(`handler: {http: {port: 80, path: "/a%2Fb?c=$d&e"}}`)), client.DryRunAll); err != nil {
		t.Error(err)
	}
}

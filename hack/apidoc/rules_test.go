package main

import (
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

func TestEachRuleIsAWholeSentenceBesideItsField(t *testing.T) {
	var spec schema
	err := yaml.UnmarshalStrict([]byte(`
x-kubernetes-validations:
- {rule: r, fieldPath: .http.port, message: "is one of the sidecar's own ports; give another"}
- {rule: r, fieldPath: .paused, message: "only the sidecar can do this; add it"}
properties:
  paused: {}
  http: {properties: {port: {}}}
  delays:
    items:
      x-kubernetes-validations: [{rule: r, message: "must be a duration from 1s to 1h, such as 5s (the units are s and h)"}]
  queues:
    x-kubernetes-validations: [{rule: r, reason: FieldValueDuplicate, message: a queue is named twice}]
`), &spec)
	if err != nil {
		t.Fatal(err)
	}
	all := collectRules("spec", spec)
	for _, c := range []struct {
		path         string
		includeBelow bool
		want         []string
	}{
		{"spec", false, nil},
		{"spec.http", false, nil},
		{"spec.http", true, []string{"`http.port` is refused if it is one of the sidecar's own ports; give another."}},
		{"spec.http.port", true, []string{"`port` is refused if it is one of the sidecar's own ports; give another."}},
		{"spec.paused", true, []string{"Only the sidecar can do this; add it."}},
		{"spec.delays", true, []string{"Each entry of `delays` must be a duration from 1s to 1h."}},
		{"spec.queues", true, []string{"`queues` is refused if a queue is named twice."}},
	} {
		if got := all.about(c.path, c.includeBelow); !slices.Equal(got, c.want) {
			t.Errorf("%s has %q, want %q", c.path, got, c.want)
		}
	}
}

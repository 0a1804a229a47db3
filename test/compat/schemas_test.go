//go:build integration

package compat

import (
	"encoding/json"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

type schema struct {
	Type       json.RawMessage
	Enum       []string
	Properties map[string]schema
	Items      *schema
}

// schemas lists the chart's values and the resource's fields, with their types and choices.
func schemas(t *testing.T, tree string) []string {
	var values schema
	must(t, yaml.Unmarshal([]byte(read(t, tree+"/charts/workqueue-operator/values.schema.json")), &values))
	var crd struct {
		Spec struct {
			Versions []struct {
				Name   string
				Schema struct{ OpenAPIV3Schema schema }
			}
		}
	}
	must(t, yaml.Unmarshal([]byte(read(t, tree+"/config/crd/bases/workqueue.dev_workqueues.yaml")), &crd))
	lines := values.list("values")
	for _, version := range crd.Spec.Versions {
		lines = append(lines, version.Schema.OpenAPIV3Schema.list(version.Name)...)
	}
	return lines
}

func (s schema) list(path string) []string {
	lines := []string{strings.TrimSpace(path + " " + strings.Trim(string(s.Type), `"`))}
	for _, choice := range s.Enum {
		lines = append(lines, path+" = "+choice)
	}
	for name, field := range s.Properties {
		lines = append(lines, field.list(path+"."+name)...)
	}
	if s.Items != nil {
		lines = append(lines, s.Items.list(path+"[]")...)
	}
	return lines
}

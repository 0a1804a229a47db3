// Command apidoc prints a CRD's schema as a Markdown reference. It reads the CRD and not the Go
// types, so that it shows the defaults, bounds and rules that the API server applies.
package main

import (
	"cmp"
	"encoding/json"
	"fmt"
	"log"
	"maps"
	"os"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type schema = apiextensions.JSONSchemaProps

func main() {
	log.SetFlags(0)
	if len(os.Args) != 2 {
		log.Fatal("usage: apidoc CRD.yaml")
	}
	data, err := os.ReadFile(os.Args[1])
	if err != nil {
		log.Fatal(err)
	}
	var crd apiextensions.CustomResourceDefinition
	if err := yaml.Unmarshal(data, &crd); err != nil {
		log.Fatal(err)
	}
	version := crd.Spec.Versions[0]
	root := version.Schema.OpenAPIV3Schema
	fmt.Printf("<!-- Written by `make generate` from the comments in api/. -->\n\n# API reference\n\n")
	fmt.Printf("`apiVersion: %s/%s`, `kind: %s`. `kubectl explain %s.spec` shows the same text.\n\n%s\n",
		crd.Spec.Group, version.Name, crd.Spec.Names.Kind, crd.Spec.Names.Singular, prose(root.Description))
	fmt.Print("\nA duration is written as `90s` or `1h30m`, with the units ms, s, m and h.\n")
	s := sections{paths: map[string]string{}, rules: collectRules("", *root)}
	// The object as a whole, and its spec, have no row for their rules.
	for _, sentence := range slices.Concat(s.rules.about("", false), s.rules.about("spec", false)) {
		fmt.Printf("\n%s\n", sentence)
	}
	s.print("spec", root.Properties["spec"])
	s.print("status", root.Properties["status"])
}

// sections prints a table for each object.
type sections struct {
	// paths has the path at which each shape of object is described, so that none is described twice.
	paths map[string]string
	rules rules
}

func (s sections) pathOf(object schema, path string) string {
	shape, _ := json.Marshal(object.Properties) // It came from JSON.
	s.paths[string(shape)] = cmp.Or(s.paths[string(shape)], path)
	return s.paths[string(shape)]
}

func (s sections) print(path string, object schema) {
	fmt.Printf("\n## %s\n\n| Field | Type | Description |\n|---|---|---|\n", path)
	var below []string
	for _, name := range slices.Sorted(maps.Keys(object.Properties)) {
		field := object.Properties[name]
		label, kind, notes := "`"+name+"`", typeOf(field), []string{prose(field.Description)}
		if hasSection(name, field) {
			at := s.pathOf(element(field), path+"."+name)
			label = fmt.Sprintf("[%s](#%s)", label, strings.ToLower(strings.ReplaceAll(at, ".", "")))
			if at == path+"."+name {
				below = append(below, name)
			}
		}
		// What the operator writes is no user's to keep within limits.
		if !strings.HasPrefix(path, "status") {
			if slices.Contains(object.Required, name) {
				kind += ", required"
			}
			hasRowsBelow := slices.Contains(below, name)
			notes = slices.Concat(notes, limits(name, field), s.rules.about(path+"."+name, !hasRowsBelow))
		}
		fmt.Printf("| %s | %s | %s |\n", label, kind, strings.ReplaceAll(strings.Join(notes, " "), "|", `\|`))
	}
	for _, name := range below {
		s.print(path+"."+name, element(object.Properties[name]))
	}
}

// hasSection leaves out Kubernetes' own types, which have their own reference.
func hasSection(name string, field schema) bool {
	return len(element(field).Properties) > 0 && !isReference(field) && !slices.Contains([]string{"conditions", "resources", "valueFrom"}, name)
}

func isReference(field schema) bool {
	_, named := field.Properties["name"]
	return named && len(field.Properties) == 1
}

func element(field schema) schema {
	if field.Items != nil {
		return *field.Items.Schema
	}
	return field
}

func typeOf(field schema) string {
	switch {
	case field.Items != nil:
		return "list of " + typeOf(element(field)) + "s"
	case isDuration(field):
		return "duration"
	case isReference(field):
		return "`{name}`"
	case field.AdditionalProperties != nil:
		return "map"
	case len(field.Enum) > 0:
		var values []string
		for _, value := range field.Enum {
			values = append(values, literal(value))
		}
		return strings.Join(values, " or ")
	}
	return cmp.Or(field.Type, "any")
}

func literal(value apiextensions.JSON) string {
	return "`" + strings.Trim(string(value.Raw), `"`) + "`"
}

// prose makes one line of text in which <queue> is not taken for a tag.
func prose(text string) string {
	return strings.ReplaceAll(strings.Join(strings.Fields(text), " "), "<", `\<`)
}

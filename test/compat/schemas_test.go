//go:build integration

package compat

import (
	"encoding/json"
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	"sigs.k8s.io/yaml"
)

// goAPI lists the public packages' names, fields and methods, with their types.
func goAPI(t *testing.T, tree string) (lines []string) {
	compiled := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(strings.TrimSpace(run(t, tree, "go", "list", "-export", "-f", "{{.Export}}", path)))
	})
	for _, path := range []string{"workqueue.dev/operator/worker", "workqueue.dev/operator/api/v1alpha1"} {
		pkg, err := compiled.Import(path)
		must(t, err)
		for _, name := range pkg.Scope().Names() {
			lines = append(lines, describe(pkg.Name(), pkg.Scope().Lookup(name))...)
		}
	}
	return lines
}

func describe(parent string, object types.Object) []string {
	if !object.Exported() || strings.HasPrefix(object.Name(), "DeepCopy") {
		return nil
	}
	name := parent + "." + object.Name()
	switch object := object.(type) {
	case *types.Const:
		return []string{fmt.Sprintf("%s %s = %s", name, spell(object.Type()), object.Val().ExactString())}
	case *types.TypeName:
		var lines []string
		if fields, ok := object.Type().Underlying().(*types.Struct); ok {
			for field := range fields.Fields() {
				lines = append(lines, describe(name, field)...)
			}
		} else {
			lines = append(lines, name+" is "+spell(object.Type().Underlying()))
		}
		if named, ok := types.Unalias(object.Type()).(*types.Named); ok {
			for method := range named.Methods() {
				lines = append(lines, describe(name, method)...)
			}
		}
		return lines
	}
	return []string{name + " " + spell(object.Type())}
}

// spell leaves out the names of parameters, which no caller depends on.
func spell(t types.Type) string {
	if signature, ok := t.(*types.Signature); ok {
		unnamed := func(tuple *types.Tuple) *types.Tuple {
			var all []*types.Var
			for v := range tuple.Variables() {
				all = append(all, types.NewParam(token.NoPos, nil, "", v.Type()))
			}
			return types.NewTuple(all...)
		}
		t = types.NewSignatureType(nil, nil, nil, unnamed(signature.Params()), unnamed(signature.Results()), signature.Variadic())
	}
	return types.TypeString(t, (*types.Package).Name)
}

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

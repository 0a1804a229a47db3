// Package crdcheck says what the API server would say to a new WorkQueue, without a cluster.
//
// It runs the API server's code on the generated CRD, in the server's
// order: defaults, then the OpenAPI schema, then the CEL rules. Rules that compare a WorkQueue with
// its earlier version do not apply to a new one, and of the metadata only the name is checked.
//
// That code is large, so only the kubectl plugin should import this package.
package crdcheck

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apiextensions-apiserver/pkg/apis/apiextensions"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/cel"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/defaulting"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/schema/listtype"
	"k8s.io/apiextensions-apiserver/pkg/apiserver/validation"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	utilvalidation "k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/apimachinery/pkg/util/validation/field"
	celconfig "k8s.io/apiserver/pkg/apis/cel"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/config/crd"
)

// Validate takes a WorkQueue as JSON, and returns an error with a line for each rule that it breaks.
func Validate(workQueue []byte) error {
	v, err := workQueueValidator()
	if err != nil {
		return fmt.Errorf("reading the embedded CRD: %w", err)
	}
	var object map[string]any
	if err := utiljson.Unmarshal(workQueue, &object); err != nil {
		return err
	}
	delete(object, "status") // The API server ignores the status of a new object.

	// The CRD's rules take a valid name for granted.
	name, _, _ := unstructured.NestedString(object, "metadata", "name")
	if len(utilvalidation.IsDNS1123Subdomain(name)) > 0 {
		return fmt.Errorf("metadata.name is %q: must be at most %d lower-case letters, digits, dashes and dots",
			name, utilvalidation.DNS1123SubdomainMaxLength)
	}

	var lines []string
	for _, violation := range v.validate(object) {
		lines = append(lines, describe(violation))
	}
	if len(lines) == 0 {
		return nil
	}
	slices.Sort(lines) // The validators walk maps, so their order is random.
	return errors.New(strings.Join(slices.Compact(lines), "\n"))
}

type validator struct {
	structural *schema.Structural
	openAPI    validation.SchemaValidator
	rules      *cel.Validator
}

// workQueueValidator compiles the CEL rules when they are first needed, so that no other command waits for that.
var workQueueValidator = sync.OnceValues(func() (*validator, error) {
	props, err := readSchema(crd.WorkQueue, v1alpha1.GroupVersion.Version)
	if err != nil {
		return nil, err
	}
	structural, err := schema.NewStructural(props)
	if err != nil {
		return nil, err
	}
	openAPI, _, err := validation.NewSchemaValidator(props)
	if err != nil {
		return nil, err
	}
	const isResourceRoot = true
	rules := cel.NewValidator(structural, isResourceRoot, celconfig.PerCallLimit)
	return &validator{structural: structural, openAPI: openAPI, rules: rules}, nil
})

func readSchema(crdYAML []byte, version string) (*apiextensions.JSONSchemaProps, error) {
	var definition apiextensionsv1.CustomResourceDefinition
	if err := yaml.Unmarshal(crdYAML, &definition); err != nil {
		return nil, err
	}
	for _, v := range definition.Spec.Versions {
		if v.Name != version {
			continue
		}
		props := &apiextensions.JSONSchemaProps{}
		err := apiextensionsv1.Convert_v1_JSONSchemaProps_To_apiextensions_JSONSchemaProps(v.Schema.OpenAPIV3Schema, props, nil)
		return props, err
	}
	return nil, fmt.Errorf("it has no version %s", version)
}

func (v *validator) validate(object map[string]any) field.ErrorList {
	defaulting.PruneNonNullableNullsWithoutDefaults(object, v.structural)
	defaulting.Default(object, v.structural)

	violations := validation.ValidateCustomResource(nil, object, v.openAPI)
	violations = append(violations, listtype.ValidateListSetsAndMaps(nil, v.structural, object)...)
	if slices.ContainsFunc(violations, blocksRules) {
		return violations
	}
	brokenRules, _ := v.rules.Validate(context.Background(), nil, v.structural, object, nil, celconfig.RuntimeCELCostBudget)
	return append(violations, brokenRules...)
}

// blocksRules is true of the violations after which the API server runs no CEL rule, because the rules
// rely on the types, the required fields and the size limits.
func blocksRules(violation *field.Error) bool {
	switch violation.Type {
	case field.ErrorTypeNotSupported, field.ErrorTypeRequired, field.ErrorTypeTooLong, field.ErrorTypeTooMany, field.ErrorTypeTypeInvalid:
		return true
	default:
		return false
	}
}

// describe names the field, its value if that is a simple one, and what to change.
func describe(violation *field.Error) string {
	switch {
	case violation.Type == field.ErrorTypeRequired && violation.Detail == "":
		return violation.Field + " must be set"
	case violation.Type == field.ErrorTypeTypeInvalid:
		return strings.Replace(violation.Detail, " in body ", " ", 1)
	case violation.Type != field.ErrorTypeInvalid:
		return violation.Error()
	}
	// The OpenAPI validator writes "spec.x in body should be less than 5".
	if requirement, ok := strings.CutPrefix(violation.Detail, violation.Field+" in body should "); ok {
		return fmt.Sprintf("%s must %s, but is %#v", violation.Field, requirement, violation.BadValue)
	}
	switch value := violation.BadValue.(type) {
	case string, int64, bool:
		return fmt.Sprintf("%s is %#v: %s", violation.Field, value, violation.Detail)
	}
	if violation.Field == (*field.Path)(nil).String() {
		return violation.Detail // The rule is about the whole object, and its message names the fields.
	}
	return violation.Field + ": " + violation.Detail
}

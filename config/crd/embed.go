// Package crd gives Go programs the generated CustomResourceDefinition.
package crd

import _ "embed"

// WorkQueue is the YAML of the WorkQueue CRD.
//
//go:embed bases/workqueue.dev_workqueues.yaml
var WorkQueue []byte

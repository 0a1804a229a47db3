//go:build integration

package v1alpha1_test

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// An example is a whole object, or a WorkQueue's spec in part. Other YAML, such as a tool's
// configuration, only has to parse.
func TestEveryYAMLExampleInTheDocsIsAccepted(t *testing.T) {
	pages, err := filepath.Glob("../../docs/*.md")
	guides, _ := filepath.Glob("../../docs/guides/*.md")
	if pages = append(pages, guides...); err != nil {
		t.Fatal(err)
	}
	applied := 0
	for _, page := range append(pages, "../../README.md") {
		text, err := os.ReadFile(page)
		if err != nil {
			t.Fatal(err)
		}
		for _, block := range regexp.MustCompile("(?s)```yaml\n(.*?)```").FindAllStringSubmatch(string(text), -1) {
			for document := range strings.SplitSeq(block[1], "\n---\n") {
				example := &unstructured.Unstructured{}
				if err := yaml.UnmarshalStrict([]byte(document), &example.Object); err != nil {
					t.Errorf("%s: %v\n%s", page, err, document)
					continue
				}
				if spec, ok := example.Object["spec"].(map[string]any); ok && example.GetKind() == "" {
					example = object(t, fmt.Sprint("example-", applied), workers)
					maps.Copy(example.Object["spec"].(map[string]any), spec)
				}
				if example.GetKind() == "" {
					continue
				}
				applied++
				example.SetNamespace("default")
				if err := api.Create(t.Context(), example, client.DryRunAll); err != nil {
					t.Errorf("%s: %v\n%s", page, err, document)
				}
			}
		}
	}
	if applied == 0 {
		t.Error("no example was found")
	}
}

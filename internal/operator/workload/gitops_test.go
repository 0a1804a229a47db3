package workload

import (
	"os"
	"regexp"
	"slices"
	"testing"

	"sigs.k8s.io/yaml"
)

// Under RespectIgnoreDifferences, Argo CD applies the live values of what it ignores, and so takes
// those fields from the operator.
func TestTheDocumentedArgoCDSettingsRestateOnlyTheReplicasOfANamedDeployment(t *testing.T) {
	page, err := os.ReadFile("../../../docs/gitops.md")
	if err != nil {
		t.Fatal(err)
	}
	rules := 0
	for _, block := range regexp.MustCompile("(?s)```yaml(.*?)```").FindAllSubmatch(page, -1) {
		var application struct {
			IgnoreDifferences []struct {
				Name                  string
				JSONPointers          []string
				ManagedFieldsManagers []string
			}
			SyncPolicy struct{ SyncOptions []string }
		}
		if err := yaml.Unmarshal(block[1], &application); err != nil {
			t.Fatal(err)
		}
		restates := slices.Contains(application.SyncPolicy.SyncOptions, "RespectIgnoreDifferences=true")
		for _, rule := range application.IgnoreDifferences {
			rules++
			if len(rule.JSONPointers) > 0 && rule.Name == "" {
				t.Errorf("this ignores a field of every Deployment: %s", block[1])
			}
			if restates && len(rule.ManagedFieldsManagers) > 0 {
				t.Errorf("this has each sync write the operator's fields: %s", block[1])
			}
		}
	}
	if rules == 0 {
		t.Error("the page has no settings for Argo CD")
	}
}

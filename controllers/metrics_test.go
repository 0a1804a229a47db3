//go:build integration

package controllers_test

import (
	"fmt"
	"maps"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"
)

func TestEverySeriesThatTheChartUsesIsServedAndGoesWithItsWorkQueue(t *testing.T) {
	w := newWorld(t)
	w.newFleet(0).runSidecars()
	w.apply(tasks, withSidecar+"\nscaling: {maxReplicas: 1, extraQueues: [{name: other, declare: true}]}")
	w.awaitReady(tasks)
	w.publish(200, "100ms")

	var used [][]string
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		content, err := os.ReadFile("../charts/workqueue-operator/monitoring/" + file)
		must(t, err)
		selector := regexp.MustCompile(`(workqueue_operator_\w+)(?:\{[^}]*?((?:state|type|to|result)="\w+"))?`)
		used = append(used, selector.FindAllStringSubmatch(strings.ReplaceAll(string(content), `\"`, `"`), -1)...)
	}
	if len(used) < 10 {
		t.Fatalf("found only %v in the chart", used)
	}
	ours := func() []string {
		series, err := w.operator.scrape()
		must(t, err)
		return slices.DeleteFunc(slices.Collect(maps.Keys(series)), func(s string) bool { return !strings.HasPrefix(s, "workqueue_operator_") })
	}
	w.until(func() error {
		served := ours()
		for _, match := range used {
			if !slices.ContainsFunc(served, func(s string) bool { return containsAll(s, match[1]+"{", match[2], `workqueue="tasks"`, w.ns) }) {
				return fmt.Errorf("%s is not among %v", match[0], served)
			}
		}
		return nil
	})
	w.delete(w.wq(tasks))
	w.until(func() error { return equal("the series left", fmt.Sprint(ours()), "[]") })
}

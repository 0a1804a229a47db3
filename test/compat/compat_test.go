//go:build integration

// Package compat checks that what the user docs of the last release showed is still offered: fields,
// chart values, commands, flags, reasons, metrics, headers, annotations and environment variables.
// Nothing else is pinned. docs/architecture.md lists the other checks against the release, and says
// how to pin a new one.
package compat

import (
	"flag"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var pin = flag.String("pin", "", "write testdata from the release in this `folder`")

const root = "../.."

func TestWhatTheReleaseOfferedIsStillOffered(t *testing.T) {
	// Go's test cache sees only the files that the test itself looks at.
	for _, source := range []string{"main.go", "api", "cmd", "controllers", "internal", "worker"} {
		must(t, filepath.Walk(filepath.Join(root, source), func(_ string, _ os.FileInfo, err error) error { return err }))
	}
	for name, list := range map[string]func(t *testing.T, tree string) []string{
		"commands": commands,
		"names":    names,
		"schemas":  schemas,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			file := "testdata/" + name + ".txt"
			if *pin != "" {
				lines := documented(t, *pin, list(t, *pin))
				slices.Sort(lines)
				lines = slices.Compact(lines)
				must(t, os.WriteFile(file, []byte(strings.Join(lines, "\n")+"\n"), 0o600))
			}
			offered := list(t, root)
			for line := range strings.SplitSeq(strings.TrimSpace(read(t, file)), "\n") {
				if !slices.Contains(offered, line) {
					t.Errorf("gone or changed: %s", line)
				}
			}
		})
	}
}

// documented keeps the lines that the user docs in the tree show.
func documented(t *testing.T, tree string, lines []string) []string {
	docs := read(t, tree+"/README.md")
	for _, pattern := range []string{"/docs/*.md", "/docs/guides/*.md"} {
		pages, err := filepath.Glob(tree + pattern)
		must(t, err)
		for _, page := range pages {
			if filepath.Base(page) != "architecture.md" {
				docs += read(t, page)
			}
		}
	}
	return slices.DeleteFunc(lines, func(line string) bool {
		words := strings.Fields(line)
		kind := words[0]
		name := regexp.QuoteMeta(words[len(words)-1])
		switch kind {
		case "operator":
			return !regexp.MustCompile("`-" + name + `[^\w-]`).MatchString(docs)
		case "condition", "reason", "metric", "name":
			return !regexp.MustCompile("[`\"$( ]" + name + `[^\w-]`).MatchString(docs)
		default:
			// The docs list every field, and refer to values.yaml and the plugin's --help for the rest.
			return false
		}
	})
}

// `helm upgrade --reuse-values` renders the new templates with the old chart's defaults.
func TestTheChartRendersWithOnlyTheReleasesValues(t *testing.T) {
	t.Parallel()
	const chart, file = "/charts/workqueue-operator", "testdata/values.yaml"
	if *pin != "" {
		must(t, os.WriteFile(file, []byte(read(t, *pin+chart+"/values.yaml")), 0o600))
	}
	dir := t.TempDir()
	must(t, os.CopyFS(dir, os.DirFS(root+chart)))
	must(t, os.WriteFile(dir+"/values.yaml", []byte(read(t, file)), 0o600))
	if reused, fresh := run(t, dir, "helm", "template", "."), run(t, root+chart, "helm", "template", "."); reused != fresh {
		t.Errorf("with the release's values the chart renders\n%s\nbut with its own\n%s", reused, fresh)
	}
}

// commands lists each flag that a program's help shows, after its command. The sidecar is left
// out, since only the operator writes its command line.
func commands(t *testing.T, tree string) (lines []string) {
	bin := t.TempDir()
	run(t, tree, "go", "build", "-buildvcs=false", "-ldflags=-s -w", "-o", bin, ".", "./cmd/kubectl-workqueue")
	all := []string{"operator", "kubectl-workqueue"}
	_, listed, _ := strings.Cut(run(t, tree, bin+"/kubectl-workqueue", "--help"), "Commands:")
	for _, match := range regexp.MustCompile(`(?m)^  ([a-z]+)  `).FindAllStringSubmatch(listed, -1) {
		all = append(all, "kubectl-workqueue "+match[1])
	}
	for _, command := range all {
		words := strings.Fields(command)
		help, _, _ := strings.Cut(run(t, tree, filepath.Join(bin, words[0]), append(words[1:], "--help")...), "Global Flags:")
		for _, match := range regexp.MustCompile(`(?m)^ {2,6}((?:-\w, )?--?[\w-]+)`).FindAllStringSubmatch(help, -1) {
			lines = append(lines, command+" "+match[1])
		}
	}
	return lines
}

func run(t *testing.T, dir, program string, args ...string) string {
	t.Helper()
	cmd := exec.Command(program, args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0") // as the image is built, also under -race
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", cmd, err, out)
	}
	return string(out)
}

func read(t *testing.T, file string) string {
	t.Helper()
	content, err := os.ReadFile(file)
	must(t, err)
	return string(content)
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"workqueue.dev/operator/internal/cli/simulate/plot"
)

type record struct {
	Trace string `json:"trace"`
	Setup string `json:"setup"`
	Run   int    `json:"run"`
	result
}

// A report rewrites its files after every run, so that a benchmark cut short loses nothing.
type report struct {
	dir string
	// series holds the runs of each pair of a trace and a setup.
	series [][]record
	lines  []byte
}

func newReport(parent string) (*report, error) {
	if err := os.MkdirAll(parent, 0o755); err != nil {
		return nil, err
	}
	// Several benchmarks may start in the same second.
	dir, err := os.MkdirTemp(parent, time.Now().Format("20060102-150405-"))
	return &report{dir: dir}, err
}

func (r *report) add(run record) error {
	line, err := json.Marshal(run)
	if err != nil {
		return err
	}
	fmt.Printf("%s\n", line)
	r.lines = fmt.Appendf(r.lines, "%s\n", line)
	i := slices.IndexFunc(r.series, func(runs []record) bool { return runs[0].Trace == run.Trace && runs[0].Setup == run.Setup })
	if i < 0 {
		i, r.series = len(r.series), append(r.series, nil)
	}
	r.series[i] = append(r.series[i], run)
	write := func(name, content string) error {
		return os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o644)
	}
	return errors.Join(write("runs.jsonl", string(r.lines)), write("summary.md", r.table()), write(run.Trace+".svg", r.plot(run.Trace)))
}

// plot draws each setup's run with the median p95 wait.
func (r *report) plot(trace string) string {
	var typical []plot.Run
	var jobs int
	for _, runs := range r.series {
		if run := median(runs, func(r record) float64 { return r.WaitP95 }); run.Trace == trace {
			typical = append(typical, plot.Run{Name: run.Setup, WaitP95: run.WaitP95, PodSeconds: run.PodSeconds, Interrupted: run.Interrupted, Timeline: run.timeline})
			jobs = run.Jobs
		}
	}
	return plot.SVG(trace, jobs, typical)
}

// median is the higher of the two middle runs when their number is even.
func median(runs []record, by func(record) float64) record {
	return slices.SortedFunc(slices.Values(runs), func(a, b record) int { return cmp.Compare(by(a), by(b)) })[len(runs)/2]
}

var columns = []struct {
	title string
	of    func(record) float64
}{
	{"p50 wait, s", func(r record) float64 { return r.WaitP50 }},
	{"p95 wait, s", func(r record) float64 { return r.WaitP95 }},
	{"status.waitP95, s", func(r record) float64 { return r.StatusP95 }},
	{"p95 of the same minutes, s", func(r record) float64 { return r.RecentP95 }},
	{"Pod-seconds", func(r record) float64 { return r.PodSeconds }},
	{"Interrupted", func(r record) float64 { return float64(r.Interrupted) }},
	{"Unfinished", func(r record) float64 { return float64(r.Unfinished) }},
	{"Pods created", func(r record) float64 { return float64(r.PodsCreated) }},
}

// table is Markdown. A cell holds the median, and then each run.
func (r *report) table() string {
	var b strings.Builder
	b.WriteString("| Trace | Setup |")
	for _, column := range columns {
		fmt.Fprintf(&b, " %s |", column.title)
	}
	fmt.Fprintf(&b, "\n|%s\n", strings.Repeat("---|", 2+len(columns)))
	for _, runs := range r.series {
		fmt.Fprintf(&b, "| %s | %s |", runs[0].Trace, runs[0].Setup)
		for _, column := range columns {
			fmt.Fprintf(&b, " %s |", cell(runs, column.of))
		}
		b.WriteString("\n")
	}
	return b.String()
}

func cell(runs []record, of func(record) float64) string {
	text := func(r record) string { return strconv.FormatFloat(of(r), 'f', -1, 64) }
	if len(runs) == 1 {
		return text(runs[0])
	}
	each := make([]string, len(runs))
	for i, run := range runs {
		each[i] = text(run)
	}
	return fmt.Sprintf("%s (%s)", text(median(runs, of)), strings.Join(each, ", "))
}

// Package trace reads the workloads that are simulated and replayed.
package trace

import (
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	longestTime = 31 * 24 * time.Hour
	mostRejects = 1000
)

// A Trace is jobs in the order of their arrival.
type Trace struct {
	Name string
	Jobs []Job
}

// A Job arrives At a time after the start, and Takes a worker so long.
type Job struct {
	At, Takes time.Duration
	// Queue is "" for the main one.
	Queue string
	// Rejects is how many of its attempts fail.
	Rejects int
}

var (
	// header finds the row that names the columns, and the separator beside at_ms.
	header   = regexp.MustCompile(`(?im)^(?:.*([,;\t|]) *"? *at_ms\b| *"? *at_ms *"? *([,;\t|]))`)
	lineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

	errNoHeader = errors.New("want the header at_ms,duration_ms and then a row for each job")
)

// Read reads a CSV file with the columns at_ms and duration_ms, and optionally queue and rejects. It
// names the trace after the file.
func Read(path string) (Trace, error) {
	content, err := os.ReadFile(path)
	if err != nil {
		return Trace{}, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return Trace{}, fmt.Errorf("%s: %w", path, err)
	}
	jobs, err := parse(lineEnds.Replace(text))
	if err != nil {
		return Trace{}, fmt.Errorf("%s: %w", path, err)
	}
	return Trace{Name: strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), Jobs: jobs}, nil
}

func parse(text string) ([]Job, error) {
	rows, found := readerFromHeader(text)
	if !found {
		return nil, errNoHeader
	}
	columns, err := readCells(rows)
	if err != nil {
		return nil, err
	}
	for i := range columns {
		columns[i] = strings.ToLower(columns[i])
	}
	if !slices.Contains(columns, "duration_ms") {
		return nil, errNoHeader
	}

	var jobs []Job
	for {
		cells, err := readCells(rows)
		switch {
		case errors.Is(err, io.EOF) && len(jobs) == 0:
			return nil, errNoHeader
		case errors.Is(err, io.EOF):
			return jobs, nil
		case err != nil:
			return nil, err
		case areBlank(cells):
			continue
		}
		job, err := row{columns: columns, cells: cells}.job()
		if err == nil && len(jobs) > 0 && job.At < jobs[len(jobs)-1].At {
			err = errors.New("at_ms goes back in time; sort the rows")
		}
		if err != nil {
			line, _ := rows.FieldPos(0)
			return nil, fmt.Errorf("row %d: %w", line, err)
		}
		jobs = append(jobs, job)
	}
}

// readerFromHeader skips what stands above the header, and takes the separator from the header.
func readerFromHeader(text string) (_ *csv.Reader, found bool) {
	match := header.FindStringSubmatchIndex(text)
	if match == nil {
		return nil, false
	}
	start, separatorAt := match[0], match[2]
	if separatorAt < 0 {
		separatorAt = match[4] // at_ms is the first column, so the separator follows it
	}
	// The skipped lines stay as empty ones, so that an error has the file's own line number.
	skipped := strings.Repeat("\n", strings.Count(text[:start], "\n"))
	rows := csv.NewReader(strings.NewReader(skipped + text[start:]))
	rows.Comma = rune(text[separatorAt])
	rows.FieldsPerRecord = -1
	rows.TrimLeadingSpace = rows.Comma != '\t'
	return rows, true
}

func readCells(rows *csv.Reader) ([]string, error) {
	cells, err := rows.Read()
	for i := range cells {
		cells[i] = strings.TrimSpace(cells[i])
	}
	return cells, err
}

func areBlank(cells []string) bool { return strings.Join(cells, "") == "" }

// A row is one line of the file, with the names of its columns.
type row struct {
	columns []string
	cells   []string
}

func (r row) job() (Job, error) {
	if len(r.cells) > len(r.columns) && !areBlank(r.cells[len(r.columns):]) {
		return Job{}, errors.New("it has more cells than the header; write numbers without separators")
	}
	for _, name := range []string{"at_ms", "duration_ms", "queue", "rejects"} {
		if i := slices.Index(r.columns, name); i >= 0 && slices.Contains(r.columns[i+1:], name) {
			return Job{}, fmt.Errorf("the header has %s twice", name)
		}
	}
	at, err := r.milliseconds("at_ms")
	if err != nil {
		return Job{}, err
	}
	takes, err := r.milliseconds("duration_ms")
	if err != nil {
		return Job{}, err
	}
	rejects, err := r.rejects()
	return Job{At: at, Takes: takes, Queue: r.cell("queue"), Rejects: rejects}, err
}

// cell is "" if the row does not have that column.
func (r row) cell(column string) string {
	i := slices.Index(r.columns, column)
	if i < 0 || i >= len(r.cells) {
		return ""
	}
	return r.cells[i]
}

func (r row) milliseconds(column string) (time.Duration, error) {
	text := r.cell(column)
	ms, err := strconv.ParseUint(withoutExponent(withoutPointZero(text)), 10, 64)
	if err != nil {
		return 0, fmt.Errorf("%s is %q, which is not a whole number of milliseconds, in digits alone", column, text)
	}
	if ms > uint64(longestTime.Milliseconds()) {
		return 0, fmt.Errorf("%s is %d, which is more than 31 days; count from the start of the trace", column, ms)
	}
	return time.Duration(ms) * time.Millisecond, nil
}

func (r row) rejects() (int, error) {
	text := r.cell("rejects")
	if text == "" {
		return 0, nil
	}
	rejects, err := strconv.Atoi(withoutPointZero(text))
	if err != nil || rejects < 0 || rejects > mostRejects {
		return 0, fmt.Errorf("rejects is %q; want a whole number from 0 to %d", text, mostRejects)
	}
	return rejects, nil
}

// withoutExponent writes out a number such as 1e+05, which is how R saves 100000.
func withoutExponent(number string) string {
	if !strings.ContainsAny(number, "eE") {
		return number
	}
	value, err := strconv.ParseFloat(number, 64)
	if err != nil {
		return number
	}
	return strconv.FormatFloat(value, 'f', -1, 64)
}

// withoutPointZero drops the .0 that a program writes after a float. A longer .000 may be thousands.
func withoutPointZero(number string) string { return strings.TrimSuffix(number, ".0") }

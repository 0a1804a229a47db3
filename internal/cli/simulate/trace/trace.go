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
	longest     = 31 * 24 * time.Hour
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
	return Trace{strings.TrimSuffix(filepath.Base(path), filepath.Ext(path)), jobs}, nil
}

func parse(text string) (jobs []Job, err error) {
	noHeader := errors.New("want the header at_ms,duration_ms and then a row for each job")
	found := header.FindStringSubmatchIndex(text)
	if found == nil {
		return nil, noHeader
	}
	rows := csv.NewReader(strings.NewReader(strings.Repeat("\n", strings.Count(text[:found[0]], "\n")) + text[found[0]:]))
	rows.Comma, rows.FieldsPerRecord = rune(text[max(found[2], found[4])]), -1
	rows.TrimLeadingSpace = rows.Comma != '\t'
	var names []string
	for {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) && len(jobs) > 0 {
			return jobs, nil
		} else if errors.Is(err, io.EOF) {
			return nil, noHeader
		} else if err != nil {
			return nil, err
		}
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if names == nil {
			if names = strings.Split(strings.ToLower(strings.Join(row, "\n")), "\n"); !slices.Contains(names, "duration_ms") {
				return nil, noHeader
			}
		} else if strings.Join(row, "") != "" {
			job, err := jobOf(names, row)
			if err == nil && len(jobs) > 0 && job.At < jobs[len(jobs)-1].At {
				err = errors.New("at_ms goes back in time; sort the rows")
			}
			if line, _ := rows.FieldPos(0); err != nil {
				return nil, fmt.Errorf("row %d: %w", line, err)
			}
			jobs = append(jobs, job)
		}
	}
}

// whole drops the .0 that a program writes after a float. A longer .000 may be thousands.
func whole(number string) string { return strings.TrimSuffix(number, ".0") }

func jobOf(names, row []string) (job Job, err error) {
	if len(row) > len(names) && strings.Join(row[len(names):], "") != "" {
		return job, errors.New("it has more cells than the header; write numbers without separators")
	}
	cell := func(name string) string {
		i := slices.Index(names, name)
		if i >= 0 && slices.Contains(names[i+1:], name) {
			err = fmt.Errorf("the header has %s twice", name)
		}
		if i < 0 || i >= len(row) {
			return ""
		}
		return row[i]
	}
	milliseconds := func(name string) time.Duration {
		ms, failure := strconv.ParseUint(whole(cell(name)), 10, 64)
		if failure != nil {
			err = fmt.Errorf("%s is %q, which is not a whole number of milliseconds, in digits alone", name, cell(name))
		} else if ms > uint64(longest.Milliseconds()) {
			err = fmt.Errorf("%s is %d, which is more than 31 days; count from the start of the trace", name, ms)
		}
		return time.Duration(ms) * time.Millisecond
	}
	job.At, job.Takes, job.Queue = milliseconds("at_ms"), milliseconds("duration_ms"), cell("queue")
	if rejects := cell("rejects"); rejects != "" {
		var failure error
		if job.Rejects, failure = strconv.Atoi(whole(rejects)); failure != nil || job.Rejects < 0 || job.Rejects > mostRejects {
			return job, fmt.Errorf("rejects is %q; want a whole number from 0 to %d", rejects, mostRejects)
		}
	}
	return job, err
}

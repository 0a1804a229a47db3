package trace

import (
	"encoding/csv"
	"io"
	"strconv"
	"strings"
	"time"
)

// formulaStarts are the characters that make a spreadsheet take a cell for a formula.
const formulaStarts = "=+-@"

// Write writes the jobs as Read takes them.
func Write(w io.Writer, jobs []Job) error {
	rows := [][]string{{"at_ms", "duration_ms", "queue", "rejects"}}
	for _, job := range jobs {
		queue := job.Queue
		if strings.IndexAny(queue, formulaStarts) == 0 {
			queue = " " + queue // Read trims that.
		}
		rows = append(rows, []string{
			strconv.FormatInt(job.At.Milliseconds(), 10),
			strconv.FormatInt(job.Takes.Round(time.Millisecond).Milliseconds(), 10),
			queue,
			strconv.Itoa(min(job.Rejects, mostRejects)),
		})
	}
	return csv.NewWriter(w).WriteAll(rows)
}

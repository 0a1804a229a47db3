package plugin

import (
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/duration"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	// unknownValue stands for a count or a time that is not known, which must never be shown as 0.
	unknownValue = "-"
	// columnGap is kubectl's.
	columnGap = 3
	// maxCellRunes is the most of an error or another long value that a table shows.
	maxCellRunes = 180
)

// say prints one line, with anything that a terminal would act on shown as an escape.
func say(w io.Writer, format string, args ...any) {
	_, _ = fmt.Fprintln(w, inert(fmt.Sprintf(format, args...)))
}

// inert makes text safe for a terminal. It replaces control characters, direction overrides and bytes
// that are not UTF-8 with Go's escapes for them.
func inert(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsGraphic(r) && r != utf8.RuneError {
			safe.WriteRune(r)
		} else {
			quoted := strconv.Quote(text[:size])
			safe.WriteString(quoted[1 : len(quoted)-1])
		}
		text = text[size:]
	}
	return safe.String()
}

// printTable aligns the columns as kubectl does, and escapes the cells as say does.
func printTable(w io.Writer, rows [][]string) {
	aligned := tabwriter.NewWriter(w, 0, 0, columnGap, ' ', 0)
	for _, row := range rows {
		cells := make([]string, len(row))
		for i, cell := range row {
			cells[i] = inert(cell)
		}
		_, _ = fmt.Fprintln(aligned, strings.Join(cells, "\t"))
	}
	_ = aligned.Flush()
}

// writeJSONLine writes a value on one line. It also escapes the control characters that JSON allows
// as they are, such as DEL and the direction overrides.
func writeJSONLine(w io.Writer, value any) error {
	line, err := json.Marshal(value)
	if err != nil {
		return err
	}
	safe := make([]byte, 0, len(line)+1)
	for _, r := range string(line) {
		if strconv.IsGraphic(r) {
			safe = utf8.AppendRune(safe, r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			safe = fmt.Appendf(safe, `\u%04x`, unit)
		}
	}
	_, err = w.Write(append(safe, '\n'))
	return err
}

// shorten makes text into one line that suits a column of a table.
func shorten(text string) string {
	return cutMiddle(strings.Join(strings.Fields(text), " "), maxCellRunes)
}

// cutMiddle keeps so many runes of the text. Most are from its end, where a traceback names the error.
func cutMiddle(text string, keep int) string {
	if utf8.RuneCountInString(text) <= keep {
		return text
	}
	runes := []rune(text)
	head := keep / 3
	tail := keep - head
	return string(runes[:head]) + " ... " + string(runes[len(runes)-tail:])
}

// formatElapsed has about three digits.
func formatElapsed(d time.Duration) string {
	switch {
	case d < time.Second:
		return d.Round(time.Millisecond).String()
	case d < time.Minute:
		return d.Round(100 * time.Millisecond).String()
	default:
		return d.Round(time.Second).String()
	}
}

func formatCount[N int32 | int64](n *N) string {
	if n == nil {
		return unknownValue
	}
	return strconv.FormatInt(int64(*n), 10)
}

func formatPercent(n *int32) string {
	if n == nil {
		return unknownValue
	}
	return fmt.Sprintf("%d%%", *n)
}

func formatDuration(d v1alpha1.Duration) string { return cmp.Or(string(d), unknownValue) }

// formatAge allows for a clock that is ahead of ours.
func formatAge(then, now time.Time) string {
	return duration.HumanDuration(max(now.Sub(then), 0)) + " ago"
}

func plural[N int | int32 | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

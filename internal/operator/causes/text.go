package causes

import (
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"workqueue.dev/operator/internal/contract"
)

// colourCodes are what many programs put in their standard error, even when that is no terminal.
var colourCodes = regexp.MustCompile(`\x1b\[[0-9;]*m`)

// cleanText makes a worker's text fit for a header that any client can decode and any tool can show: valid
// UTF-8 of at most MaxErrorBytes, with no control character but newline and tab.
//
// A replacement is a single byte, so that a text never grows. The end of a command's output is where its error is.
func cleanText(text string) string {
	var cleaned strings.Builder
	for _, r := range strings.TrimSpace(colourCodes.ReplaceAllString(text, "")) {
		if r == '\r' {
			continue
		}
		isReadable := r == '\n' || r == '\t' || strconv.IsGraphic(r)
		if !isReadable || r == utf8.RuneError {
			r = '?'
		}
		if cleaned.Len()+utf8.RuneLen(r) > contract.MaxErrorBytes {
			break
		}
		cleaned.WriteRune(r)
	}
	return cleaned.String()
}

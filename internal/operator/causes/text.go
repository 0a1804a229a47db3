package causes

import (
	"strconv"
	"strings"
	"unicode/utf8"

	"workqueue.dev/operator/internal/contract"
)

// cleanText makes a worker's text fit for a header that any client can decode and any tool can show: valid
// UTF-8 of at most MaxErrorBytes, with no control character but newline and tab.
func cleanText(text string) string {
	var cleaned strings.Builder
	for _, r := range strings.TrimSpace(text) {
		if r == '\r' {
			continue
		}
		if r != '\n' && r != '\t' && !strconv.IsGraphic(r) {
			r = utf8.RuneError
		}
		if cleaned.Len()+utf8.RuneLen(r) > contract.MaxErrorBytes {
			break
		}
		cleaned.WriteRune(r)
	}
	return cleaned.String()
}

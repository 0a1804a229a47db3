package plugin

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// The ANSI escapes that redraw a terminal.
const (
	cursorToTopLeft    = "\x1b[H"
	clearToEndOfLine   = "\x1b[K"
	clearToEndOfScreen = "\x1b[J"
)

// The smallest terminal with room for a character, a line about the rest, and the cursor.
const (
	minTerminalWidth  = 2
	minTerminalHeight = 3
)

// A screen shows a series of frames. On a terminal each replaces the last. Elsewhere, as in a pipe,
// each one that differs from the last is appended.
type screen struct {
	out       io.Writer
	lastFrame string
}

func (s *screen) show(frame string) {
	if width, height, ok := terminalSize(s.out); ok {
		_, _ = io.WriteString(s.out, redraw(frame, width, height))
	} else if frame != s.lastFrame {
		_, _ = fmt.Fprintln(s.out, frame)
	}
	s.lastFrame = frame
}

func terminalSize(out io.Writer) (width, height int, ok bool) {
	file, ok := out.(*os.File)
	if !ok {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	if err != nil {
		return 0, 0, false
	}
	return width, height, width >= minTerminalWidth && height >= minTerminalHeight
}

// redraw returns what draws the frame from the top left corner. It leaves the last row and column
// free, so that nothing scrolls or wraps.
func redraw(frame string, width, height int) string {
	maxLines := height - 1
	maxColumns := width - 1
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if len(lines) > maxLines {
		kept := maxLines - 1
		lines = append(lines[:kept], fmt.Sprintf("and %d more", len(lines)-kept))
	}

	var out strings.Builder
	out.WriteString(cursorToTopLeft)
	for _, line := range lines {
		if runes := []rune(line); len(runes) > maxColumns {
			line = string(runes[:maxColumns])
		}
		out.WriteString(line + clearToEndOfLine + "\n")
	}
	out.WriteString(clearToEndOfScreen)
	return out.String()
}

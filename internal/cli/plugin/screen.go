package plugin

import (
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/term"
)

// A screen shows frames: over each other on a terminal, and elsewhere each one that is new.
type screen struct {
	out  io.Writer
	last string
}

func (s *screen) show(frame string) {
	if width, height, ok := sizeOf(s.out); ok {
		_, _ = io.WriteString(s.out, overwrite(frame, width, height))
	} else if frame != s.last {
		_, _ = fmt.Fprintln(s.out, frame)
	}
	s.last = frame
}

func sizeOf(out io.Writer) (width, height int, ok bool) {
	file, ok := out.(*os.File)
	if !ok {
		return 0, 0, false
	}
	width, height, err := term.GetSize(int(file.Fd()))
	return width, height, err == nil && width > 1 && height > 2
}

// overwrite draws from the top left corner, cut to size so that nothing wraps or scrolls.
func overwrite(frame string, width, height int) string {
	const home, clearLine, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
	lines := strings.Split(strings.TrimSuffix(frame, "\n"), "\n")
	if room := height - 2; len(lines) > room+1 {
		lines = append(lines[:room], fmt.Sprintf("and %d more", len(lines)-room))
	}
	for i, line := range lines {
		runes := []rune(line)
		lines[i] = string(runes[:min(len(runes), width-1)]) + clearLine + "\n"
	}
	return home + strings.Join(lines, "") + clearBelow
}

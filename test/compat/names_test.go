//go:build integration

package compat

import (
	"io/fs"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
)

// declarations finds the names that users see, by the kind of name, where the source spells them out.
// Tests on real servers check what is done with them.
var declarations = map[string]*regexp.Regexp{
	"condition": regexp.MustCompile(`\bCondition\w+ += "(\w+)"`),
	"reason":    regexp.MustCompile(`\bReason += "(\w+)"`),
	"metric":    regexp.MustCompile(`\bdescribe\("(\w+)"`),
	// These are headers, environment variables and annotations.
	"name": regexp.MustCompile(`"(x-workqueue-[a-z-]+|WORKQUEUE_[A-Z_]+|workqueue\.dev/[a-z-]+)"`),
}

// names lists each name that the programs declare, after its kind.
func names(t *testing.T, tree string) (lines []string) {
	for _, folder := range []string{"api", "cmd", "controllers", "internal"} {
		must(t, filepath.WalkDir(filepath.Join(tree, folder), func(path string, _ fs.DirEntry, err error) error {
			isSource := strings.HasSuffix(path, ".go") && !strings.HasSuffix(path, "_test.go")
			if err != nil || !isSource {
				return err
			}
			source := read(t, path)
			for kind, declaration := range declarations {
				for _, match := range declaration.FindAllStringSubmatch(source, -1) {
					lines = append(lines, kind+" "+match[1])
				}
			}
			return nil
		}))
	}
	return lines
}

package trace

import (
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"
)

func TestATraceIsReadOrRefusedWithItsRow(t *testing.T) {
	for content, complaint := range map[string]string{
		"\ufeffat_ms, duration_ms\r\n0, 5\r\n7,9\r\n":   "",
		"Duration_ms,id,at_ms\n5,a,0\n9,b,7\n":          "",
		"Jobs of May\n\nat_ms;duration_ms\n0;5\n;\n7;9": "",
		"at_ms\tduration_ms\r0\t5\r7\t9\r":              "",
		"at_ms,duration_ms\n0,5\n\n7\n":                 "row 4",
		"at_ms,duration_ms\n1,000,5\n":                  "more cells",
		"at_ms,duration_ms,at_ms\n0,5,1\n":              "twice",
		"at_ms,duration_ms\n0.0,5.0\n7.0,9.0\n":         "",
		"at_ms,duration_ms\n0E+00,5e0\n0.7e+01,9\n":     "",
		"at_ms,duration_ms\n0,15e-1\n":                  "row 2",
		"at_ms,duration_ms\n#REF!,5\n":                  "row 2",
		"0,5\n7,9\n":                                    "header",
		"at_ms,duration_ms\n0,1.5\n":                    "row 2",
		"at_ms,duration_ms\n0,-1\n":                     "row 2",
		"at_ms,duration_ms\n9,1\n3,1\n":                 "row 3",
	} {
		path := filepath.Join(t.TempDir(), "jobs.csv")
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		got, err := Read(path)
		want := Trace{"jobs", []Job{{Takes: 5 * time.Millisecond}, {At: 7 * time.Millisecond, Takes: 9 * time.Millisecond}}}
		if complaint == "" && !reflect.DeepEqual(got, want) || complaint != "" && (err == nil || !strings.Contains(err.Error(), complaint)) {
			t.Errorf("%q gave %v, %v; want the complaint %q", content, got, err, complaint)
		}
	}
}

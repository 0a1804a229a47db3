package server

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	"workqueue.dev/operator/internal/contract"
)

func TestAReportAlwaysFitsAndKeepsItsTotals(t *testing.T) {
	long := strings.Repeat("<é\x00", 30_000)
	queue := contract.QueueReport{Name: long[:255], Held: 1, AskedArguments: slices.Repeat([]string{long[:255]}, 16)}
	line := reportLine(contract.Report{Refusal: long, Unusable: long, HandlerTrouble: long, Revision: long, Queues: slices.Repeat([]contract.QueueReport{queue}, 100)})
	var r contract.Report
	if err := json.Unmarshal(line, &r); err != nil {
		t.Fatal(err)
	}
	if len(line) > contract.MaxReportBytes || r.Total().Held != 100 {
		t.Errorf("%d bytes, with %d held", len(line), r.Total().Held)
	}
}

package problem_test

import (
	"errors"
	"fmt"
	"testing"

	"workqueue.dev/operator/internal/problem"
)

var none, first, second = problem.Problem{}, problem.New("First", "It is %d.", 1), problem.New("Second", "It is 2.")

func TestFromFindsAWrappedProblemOrMakesOne(t *testing.T) {
	for err, want := range map[error]problem.Problem{
		nil:                             none,
		fmt.Errorf("during: %w", first): first,
		errors.New("100% plain"):        {Reason: "Other", Message: "100% plain"},
	} {
		if got := problem.From(err, "Other"); got != want || got.Exists() != (err != nil) {
			t.Errorf("%v: got %#v, want %#v", err, got, want)
		}
	}
}

func TestAndKeepsTheFirstReasonAndBothMessages(t *testing.T) {
	for _, c := range [][3]problem.Problem{
		{none, none, none}, {none, first, first}, {first, none, first}, {first, first, first},
		{first, second, {Reason: "First", Message: "It is 1. It is 2."}},
		{problem.New("First", "Run: ls"), second, {Reason: "First", Message: "Run: ls. It is 2."}},
	} {
		if got := c[0].And(c[1]); got != c[2] {
			t.Errorf("%#v and %#v: got %#v", c[0], c[1], got)
		}
	}
}

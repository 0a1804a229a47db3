package plugin

import (
	"errors"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// refuseRepeats is for flags that take one value, and that say what a command acts on. By default the last
// value wins, and the user would not learn that the others had no effect.
func refuseRepeats(cmd *cobra.Command, names ...string) {
	for _, name := range names {
		flag := cmd.Flags().Lookup(name)
		flag.Value = &singleValue{Value: flag.Value}
	}
}

type singleValue struct {
	pflag.Value
	// given is nil until the flag has been set.
	given *string
}

// Set takes the same text again, because shell completion parses the flags twice.
func (v *singleValue) Set(text string) error {
	if v.given != nil && *v.given != text {
		return errors.New("give this flag only once")
	}
	v.given = &text
	return v.Value.Set(text)
}

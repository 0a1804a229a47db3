package migrate

import (
	"bytes"
	"fmt"
	"regexp"
	"slices"
)

// An input is the objects of all the files, in their order.
type input []*object

// importableKind finds the objects that are wanted in a file that does not parse.
var importableKind = regexp.MustCompile(`(?m)^kind:\s*["']?(ScaledObject|ScaledJob|Queue|Binding|Exchange)\b`)

// readInput parses the files, and notes in the result which of them it skips.
func readInput(files []File, defaultNamespace string, result *Result) (input, error) {
	var in input
	for _, file := range files {
		objects, err := parseFile(file.Content)
		if err != nil && !file.InFolder {
			return nil, fmt.Errorf("%s, %w", file.Name, err)
		}
		if err != nil && importableKind.Match(file.Content) {
			text := fmt.Sprintf("skipped, though it may hold something to import: %v.", err)
			result.Warnings = append(result.Warnings, Warning{Object: file.Name, Text: text})
		}
		if file.InFolder && len(objects) == 0 {
			result.Skipped++
		}

		for _, o := range objects {
			o.file = file.Name
			o.inFolder = file.InFolder
			if o.Metadata.Namespace == "" {
				o.Metadata.Namespace = defaultNamespace
			}
			in = in.with(o)
		}
	}
	return in, nil
}

// with adds an object. It replaces an earlier version of the same one, as kubectl apply does.
func (in input) with(o *object) input {
	if i := slices.IndexFunc(in, o.hasSameIdentity); i >= 0 {
		earlier := in[i]
		if o.isFromKEDAOrRabbitMQ() && !bytes.Equal(earlier.Spec, o.Spec) {
			o.warn("it is given twice, differently. The one in %s is used, and not the earlier one in %s. "+
				"If one patches the other, import what kubectl kustomize prints.", o.file, earlier.file)
		}
		in = slices.Delete(in, i, i+1)
	}
	return append(in, o)
}

// forEach converts the objects of a kind, and stops at an error. If the object's file was only found
// in a folder, the error is a warning instead, because the file may be a template that happens to parse.
func (in input) forEach(k kind, convert func(*object) error) error {
	for _, o := range in {
		if o.kind() != k {
			continue
		}
		err := convert(o)
		if err == nil {
			continue
		}
		if !o.inFolder {
			return fmt.Errorf("%s: %s: %w", o.file, o, err)
		}
		o.warn("not imported from %s: %v.", o.file, err)
	}
	return nil
}

// find returns nil for an object that is not in the input. It prefers one with exactly that namespace.
func (in input) find(k kind, namespace, name string) *object {
	var found *object
	for _, o := range in {
		if o.kind() != k || o.Metadata.Name != name {
			continue
		}
		if o.Metadata.Namespace == namespace {
			return o
		}
		if found == nil && sameNamespace(o.Metadata.Namespace, namespace) {
			found = o
		}
	}
	return found
}

// sameNamespace assumes that an object which names no namespace is applied beside the other one.
func sameNamespace(a, b string) bool { return a == b || a == "" || b == "" }

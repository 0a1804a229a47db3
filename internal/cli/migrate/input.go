package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

type input []*object

var (
	errNoObject = errors.New("it is not a Kubernetes object: it needs apiVersion and kind")
	// importable finds the objects that are wanted in a file that does not parse.
	importable = regexp.MustCompile(`(?m)^kind:\s*["']?(ScaledObject|ScaledJob|Queue|Binding|Exchange)\b`)
	// lineEnds are all that YAML allows, where the library splits documents only at \n.
	lineEnds    = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	syntaxError = regexp.MustCompile(`yaml: (line \d+: .*)`)
)

// read notes in the result which files it passes over.
func read(files []File, namespace string, result *Result) (in input, err error) {
	for _, file := range files {
		objects, err := parse(file)
		switch {
		case err != nil && !file.InFolder:
			return nil, fmt.Errorf("%s, %w", file.Name, err)
		case err != nil && importable.Match(file.Content):
			result.Warnings = append(result.Warnings, Warning{file.Name, fmt.Sprintf("skipped, though it may hold something to import: %v.", err)})
		}
		if file.InFolder && len(objects) == 0 {
			result.Skipped++
		}
		for _, o := range objects {
			o.file, o.inFolder, o.Metadata.Namespace = file.Name, file.InFolder, cmp.Or(o.Metadata.Namespace, namespace)
			in.add(o)
		}
	}
	return in, nil
}

// parse does not use kubectl's resource builder, whose errors quote the document with its passwords.
func parse(file File) (objects []*object, err error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(file.Content))
	text = lineEnds.Replace(text)
	if err = cmp.Or(err, checkSeparated(text)); err != nil {
		return nil, err
	}
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), 4096)
	for n := 1; ; n++ {
		var document json.RawMessage
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, withoutContent(err))
		}
		found, err := flatten(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", n, err)
		}
		objects = append(objects, found...)
	}
}

// checkSeparated finds files that were joined by cat, of which the parser would keep only the last.
func checkSeparated(text string) error {
	n, hasKind := 0, false
	for line := range strings.Lines(text) {
		n++
		switch isKind := strings.HasPrefix(line, "kind:"); {
		case isKind && hasKind:
			return fmt.Errorf("line %d has the kind of a second object; put a line of --- between the two", n)
		case isKind, strings.HasPrefix(line, "---"):
			hasKind = isKind
		}
	}
	return nil
}

// withoutContent keeps only the parser's fixed phrases, since its other errors quote the document.
func withoutContent(err error) error {
	cause := "it is not valid YAML or JSON"
	if found := syntaxError.FindStringSubmatch(err.Error()); found != nil {
		cause += " (" + found[1] + ")"
	}
	return errors.New(cause + "; mend it, or render it first if it is a template")
}

// flatten gives a document's object, or the items of its list.
func flatten(document json.RawMessage) (objects []*object, err error) {
	if len(document) == 0 || string(document) == "null" {
		return nil, nil
	}
	o := &object{}
	if err := json.Unmarshal(document, o); err != nil && document[0] == '{' {
		return nil, explain("", err)
	}
	if o.APIVersion == "" || o.Kind == "" {
		return nil, errNoObject
	}
	if !strings.HasSuffix(o.Kind, "List") || o.Items == nil {
		return []*object{o}, nil
	}
	for i, item := range o.Items {
		found, err := flatten(item)
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

// add keeps the last version of an object, as kubectl apply does.
func (in *input) add(o *object) {
	*in = append(slices.DeleteFunc(*in, func(earlier *object) bool {
		again := earlier.Metadata.Name == o.Metadata.Name && earlier.Metadata.Namespace == o.Metadata.Namespace && earlier.kind() == o.kind()
		if again && o.ofPeer() && !bytes.Equal(earlier.Spec, o.Spec) {
			o.warn("it is given twice, differently. The one in %s is used, and not the earlier one in %s. If one patches the other, import what kubectl kustomize prints.",
				o.file, earlier.file)
		}
		return again
	}), o)
}

func (in input) all(k kind) input {
	return slices.DeleteFunc(slices.Clone(in), func(o *object) bool { return !o.is(k) })
}

// each converts the objects of a kind. A fault ends it, unless the file was only found in a folder,
// where it may be a template that happens to parse.
func (in input) each(k kind, convert func(*object) error) error {
	for _, o := range in.all(k) {
		if err := convert(o); err != nil && !o.inFolder {
			return fmt.Errorf("%s: %s: %w", o.file, o, err)
		} else if err != nil {
			o.warn("not imported from %s: %v.", o.file, err)
		}
	}
	return nil
}

// find gives nil for an object that is not in the input.
func (in input) find(k kind, namespace, name string) (found *object) {
	for _, o := range in {
		if o.Metadata.Name == name && o.is(k) && sameNamespace(o.Metadata.Namespace, namespace) &&
			(found == nil || o.Metadata.Namespace == namespace) {
			found = o
		}
	}
	return found
}

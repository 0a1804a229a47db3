package migrate

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	"k8s.io/apimachinery/pkg/util/yaml"
)

// formatLookahead is how many bytes the decoder reads to tell JSON from YAML.
const formatLookahead = 4096

var (
	// normalizeLineEnds is needed because YAML allows \r, while the library splits documents only at \n.
	normalizeLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")
	yamlSyntaxError   = regexp.MustCompile(`yaml: (line \d+: .*)`)
)

// parseFile returns the objects in a file. It does not use kubectl's resource builder, whose errors
// quote the document with its passwords.
func parseFile(content []byte) ([]*object, error) {
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(content))
	if err != nil {
		return nil, err
	}
	text = normalizeLineEnds.Replace(text)
	if err := checkDocumentsAreSeparated(text); err != nil {
		return nil, err
	}

	var objects []*object
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(text), formatLookahead)
	for number := 1; ; number++ {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return objects, nil
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, redactParseError(err))
		}
		found, err := parseDocument(document)
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", number, err)
		}
		objects = append(objects, found...)
	}
}

// checkDocumentsAreSeparated finds files that were joined by cat, of which the parser would keep only the last.
func checkDocumentsAreSeparated(text string) error {
	hasKind := false
	for i, line := range strings.Split(text, "\n") {
		switch {
		case strings.HasPrefix(line, "---"):
			hasKind = false
		case strings.HasPrefix(line, "kind:"):
			if hasKind {
				return fmt.Errorf("line %d has the kind of a second object; put a line of --- between the two", i+1)
			}
			hasKind = true
		}
	}
	return nil
}

// redactParseError keeps only the parser's fixed phrases, since its other errors quote the document.
func redactParseError(err error) error {
	cause := "it is not valid YAML or JSON"
	if found := yamlSyntaxError.FindStringSubmatch(err.Error()); found != nil {
		cause += " (" + found[1] + ")"
	}
	return errors.New(cause + "; fix it, or render it first if it is a template")
}

// parseDocument returns a document's object, or the items of its list.
func parseDocument(document json.RawMessage) ([]*object, error) {
	if len(document) == 0 || string(document) == "null" {
		return nil, nil
	}
	o := &object{}
	if document[0] == '{' {
		if err := json.Unmarshal(document, o); err != nil {
			return nil, explainTypeError("", err)
		}
	}
	if o.APIVersion == "" || o.Kind == "" {
		return nil, errors.New("it is not a Kubernetes object: it needs apiVersion and kind")
	}
	isList := strings.HasSuffix(o.Kind, "List") && o.Items != nil
	if !isList {
		return []*object{o}, nil
	}

	var objects []*object
	for i, item := range o.Items {
		found, err := parseDocument(item)
		if err != nil {
			return nil, fmt.Errorf("items[%d]: %w", i, err)
		}
		objects = append(objects, found...)
	}
	return objects, nil
}

package simulate

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	strictjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"workqueue.dev/operator/api/v1alpha1"
	"workqueue.dev/operator/internal/cli/crdcheck"
)

const workQueueKind = "WorkQueue"

// normalizeLineEnds is needed because YAML allows \r, while the library splits documents only at \n.
var normalizeLineEnds = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// WorkQueuesIn picks the WorkQueues from YAML or JSON, which may hold other objects and lists. It is
// as strict as kubectl apply, because a misspelt field would be priced as if it were not there.
func WorkQueuesIn(manifest io.Reader) ([]*v1alpha1.WorkQueue, error) {
	content, err := io.ReadAll(transform.NewReader(manifest, unicode.BOMOverride(transform.Nop)))
	if err != nil {
		return nil, err
	}
	text := normalizeLineEnds.Replace(string(content))
	documents := utilyaml.NewYAMLReader(bufio.NewReader(strings.NewReader(text)))

	var objects []json.RawMessage
	for {
		document, err := documents.Read()
		if errors.Is(err, io.EOF) {
			return workQueuesAmong(objects)
		}
		if err != nil {
			return nil, err
		}
		// Other objects are not held to that strictness. Charts often repeat a label, for one.
		if !bytes.Contains(document, []byte(workQueueKind)) {
			continue
		}
		found, err := toJSONObjects(document)
		if err != nil {
			return nil, err
		}
		objects = append(objects, found...)
	}
}

// toJSONObjects reads either YAML or a series of JSON objects, as jq prints them. The YAML parser
// would read only the first of those.
func toJSONObjects(document []byte) ([]json.RawMessage, error) {
	var objects []json.RawMessage
	decoder := json.NewDecoder(bytes.NewReader(document))
	for {
		var object json.RawMessage
		err := decoder.Decode(&object)
		switch {
		case err == nil:
			objects = append(objects, withWholeNumbers(object))
		case errors.Is(err, io.EOF):
			return objects, nil
		case len(objects) > 0 && utilyaml.IsJSONBuffer(document):
			return nil, fmt.Errorf("after JSON object %d: %w", len(objects), err)
		default:
			object, err := yaml.YAMLToJSONStrict(document)
			return []json.RawMessage{object}, err
		}
	}
}

// withWholeNumbers makes 20 of 20.0, as reading YAML does. JSON that is not also YAML stays as it is.
func withWholeNumbers(object json.RawMessage) json.RawMessage {
	converted, err := yaml.YAMLToJSONStrict(object)
	if err != nil {
		return object
	}
	return converted
}

// workQueuesAmong also looks among the items of lists.
func workQueuesAmong(objects []json.RawMessage) ([]*v1alpha1.WorkQueue, error) {
	var found []*v1alpha1.WorkQueue
	for _, object := range objects {
		var head struct {
			metav1.TypeMeta
			Items []json.RawMessage `json:"items"`
		}
		if err := json.Unmarshal(object, &head); err != nil {
			return nil, err
		}
		if head.Kind != workQueueKind {
			items, err := workQueuesAmong(head.Items)
			if err != nil {
				return nil, err
			}
			found = append(found, items...)
			continue
		}

		wq := &v1alpha1.WorkQueue{}
		if err := decodeWorkQueue(object, wq); err != nil {
			return nil, fmt.Errorf("WorkQueue %q: %w", wq.Name, err)
		}
		found = append(found, wq)
	}
	return found, nil
}

func decodeWorkQueue(object json.RawMessage, into *v1alpha1.WorkQueue) error {
	fieldErrs, decodeErr := strictjson.UnmarshalStrict(object, into)
	if want := v1alpha1.GroupVersion.String(); into.APIVersion != want {
		return fmt.Errorf("apiVersion is %q, but must be %s", into.APIVersion, want)
	}
	if len(fieldErrs) > 0 {
		return errors.Join(fieldErrs...)
	}
	// The JSON is checked, and not only its Go form, in which an empty value looks like an absent one.
	// The CRD also describes a value of the wrong type better than the decoder does.
	if err := crdcheck.Validate(object); err != nil {
		return err
	}
	return decodeErr
}

// check refuses a WorkQueue that the API server would refuse, and one that cannot be simulated.
func check(wq *v1alpha1.WorkQueue) error {
	if wq.Spec.Workers == nil || wq.Spec.Scaling == nil {
		return errors.New("it needs spec.workers and spec.scaling")
	}
	object, err := json.Marshal(wq)
	if err != nil {
		return err
	}
	if err := crdcheck.Validate(object); err != nil {
		return err
	}
	// The API server cannot check a pattern.
	for i, extra := range wq.Spec.Scaling.ExtraQueues {
		if _, err := regexp.Compile(extra.Pattern); err != nil {
			return fmt.Errorf("spec.scaling.extraQueues[%d].pattern: %w", i, err)
		}
	}
	return nil
}

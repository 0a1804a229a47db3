package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/validation"
	strictjson "sigs.k8s.io/json"
)

// A kind is an object's kind and API group.
type kind struct{ name, group string }

var (
	kindScaledObject = kind{"ScaledObject", "keda.sh"}
	kindScaledJob    = kind{"ScaledJob", "keda.sh"}
	kindAuth         = kind{"TriggerAuthentication", "keda.sh"}
	kindClusterAuth  = kind{"ClusterTriggerAuthentication", "keda.sh"}
	kindQueue        = kind{"Queue", "rabbitmq.com"}
	kindBinding      = kind{"Binding", "rabbitmq.com"}
	kindExchange     = kind{"Exchange", "rabbitmq.com"}
	kindCluster      = kind{"RabbitmqCluster", "rabbitmq.com"}
	kindDeployment   = kind{"Deployment", "apps"}
	kindSecret       = kind{"Secret", ""}
	kindConfigMap    = kind{"ConfigMap", ""}
)

const groupOfKEDA1 = "keda.k8s.io"

// An object is one document of the input, or one item of a list.
type object struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Metadata   struct {
		Name        string            `json:"name"`
		Namespace   string            `json:"namespace"`
		Annotations map[string]scalar `json:"annotations"`
	} `json:"metadata"`
	Spec       json.RawMessage   `json:"spec"`
	Data       json.RawMessage   `json:"data"`
	StringData json.RawMessage   `json:"stringData"`
	Items      []json.RawMessage `json:"items"`

	file     string
	inFolder bool
	warnings []string
}

// A scalar is a string that may have been typed without quotes, as in value: 5. A name is never
// one, since YAML would have made false of no, and 7 of 007.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	if bytes.ContainsAny(data[:1], `"n[{`) {
		return json.Unmarshal(data, (*string)(s))
	}
	*s = scalar(data)
	return nil
}

func (o *object) kind() kind {
	group, _, grouped := strings.Cut(o.APIVersion, "/")
	if !grouped {
		group = ""
	}
	return kind{o.Kind, group}
}

func (o *object) is(k kind) bool { return o.kind() == k }

// ofPeer is true of the objects of KEDA 1 and 2, and of RabbitMQ's operators.
func (o *object) ofPeer() bool {
	return slices.Contains([]string{"keda.sh", groupOfKEDA1, "rabbitmq.com"}, o.kind().group)
}

func (o *object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/")
}

func (o *object) warn(format string, args ...any) {
	if text := fmt.Sprintf(format, args...); !slices.Contains(o.warnings, text) {
		o.warnings = append(o.warnings, text)
	}
}

func (o *object) warnIfForeign() {
	known := []kind{kindScaledObject, kindScaledJob, kindAuth, kindClusterAuth, kindQueue, kindBinding, kindExchange, kindCluster}
	if o.kind().group == groupOfKEDA1 {
		o.warn("not imported: it is for KEDA 1, whose fields mean other things. Only %s is read.", kindScaledObject.group)
	} else if o.ofPeer() && !slices.Contains(known, o.kind()) {
		o.warn("not imported: a WorkQueue does not replace any %s of %s. Keep it.", o.Kind, o.APIVersion)
	}
}

// decode reads the part of the object at path, and gives the paths of the fields that into lacks.
// So a setting that is unknown here, a new one too, cannot be dropped in silence.
func (o *object) decode(path string, part json.RawMessage, into any) (unread []string, err error) {
	if len(part) == 0 {
		return nil, fmt.Errorf("%s is missing", path)
	}
	unknown, err := strictjson.UnmarshalStrict(part, into, strictjson.DisallowUnknownFields)
	if err != nil {
		// Only the standard decoder's type errors can be taken apart.
		return nil, explain(path, cmp.Or(json.Unmarshal(part, into), err))
	}
	for _, problem := range unknown {
		if field, ok := errors.AsType[strictjson.FieldError](problem); ok {
			unread = append(unread, path+"."+field.FieldPath())
		}
	}
	return unread, nil
}

// checkName is for an object whose name a WorkQueue gets.
func (o *object) checkName() error {
	if !isName(o.Metadata.Name) || len(validation.IsDNS1123Label(cmp.Or(o.Metadata.Namespace, "default"))) > 0 {
		return errors.New("its name and namespace must be of lower-case letters, digits and dashes")
	}
	return nil
}

func explain(path string, err error) error {
	wrong, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	got, _, _ := strings.Cut(wrong.Value, " ") // the rest is the value
	want := map[string]string{"struct": "an object", "map": "an object", "slice": "a list", "string": "a string in quotes", "bool": "true or false"}
	field := strings.TrimPrefix(wrong.Field, "scaler.") // the decoder names an embedded struct
	return fmt.Errorf("%s must be %s, not this %s", strings.Trim(path+"."+field, "."), cmp.Or(want[wrong.Type.Kind().String()], "a whole number"), got)
}

// consequences say what becomes of the settings that users are most likely to miss.
var consequences = map[string]string{
	"pollingInterval":       "the operator sets its own pace",
	"initialCooldownPeriod": "no pod is removed within one scaleDownDelay of adoption",
	"failureThreshold":      "fallbackReplicas applies once the counts are unknown",
	"scaleUp":               "the operator scales up in one step",
	"policies":              "the operator removes the surplus pods after scaleDownDelay, idle ones first",
	"scalingModifiers":      "the demand of the queues is added up, with no formula",
	"backoffLimit":          "a message that is rejected, or crashes its pod, is retried as failures.retryDelays says",
	"rollout":               "a rollout waits for running jobs",
	"rolloutStrategy":       "a rollout waits for running jobs",
	"deleteIfEmpty":         "a WorkQueue that is deleted keeps its queue",
	"deleteIfUnused":        "a WorkQueue that is deleted keeps its queue",
}

func (o *object) warnUnread(paths []string) {
	for _, path := range paths {
		if consequence := consequences[path[strings.LastIndex(path, ".")+1:]]; consequence != "" {
			o.warn("%s is not carried over: %s.", path, consequence)
		} else {
			o.warn("%s is not carried over.", path)
		}
	}
}

package migrate

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	strictjson "sigs.k8s.io/json"
)

const (
	groupKEDA     = "keda.sh"
	groupKEDA1    = "keda.k8s.io"
	groupRabbitMQ = "rabbitmq.com"
)

// A kind is an object's kind and API group.
type kind struct {
	name  string
	group string
}

var (
	kindScaledObject = kind{name: "ScaledObject", group: groupKEDA}
	kindScaledJob    = kind{name: "ScaledJob", group: groupKEDA}
	kindAuth         = kind{name: "TriggerAuthentication", group: groupKEDA}
	kindClusterAuth  = kind{name: "ClusterTriggerAuthentication", group: groupKEDA}
	kindQueue        = kind{name: "Queue", group: groupRabbitMQ}
	kindBinding      = kind{name: "Binding", group: groupRabbitMQ}
	kindExchange     = kind{name: "Exchange", group: groupRabbitMQ}
	kindCluster      = kind{name: "RabbitmqCluster", group: groupRabbitMQ}
	kindDeployment   = kind{name: "Deployment", group: "apps"}
	kindSecret       = kind{name: "Secret"}
	kindConfigMap    = kind{name: "ConfigMap"}
)

// supportedKinds are the kinds of KEDA and of RabbitMQ's operators that are read.
var supportedKinds = []kind{
	kindScaledObject, kindScaledJob, kindAuth, kindClusterAuth,
	kindQueue, kindBinding, kindExchange, kindCluster,
}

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

	// file and inFolder are those of the File that it came from.
	file     string
	inFolder bool
	warnings []string
}

func (o *object) kind() kind {
	group, _, hasGroup := strings.Cut(o.APIVersion, "/")
	if !hasGroup {
		return kind{name: o.Kind}
	}
	return kind{name: o.Kind, group: group}
}

func (o *object) hasSameIdentity(other *object) bool {
	return o.kind() == other.kind() && o.Metadata.Namespace == other.Metadata.Namespace && o.Metadata.Name == other.Metadata.Name
}

func (o *object) isFromKEDAOrRabbitMQ() bool {
	return slices.Contains([]string{groupKEDA, groupKEDA1, groupRabbitMQ}, o.kind().group)
}

func (o *object) String() string {
	return o.Kind + " " + strings.TrimPrefix(o.Metadata.Namespace+"/"+o.Metadata.Name, "/")
}

// checkName is for an object whose name and namespace a WorkQueue gets.
func (o *object) checkName() error {
	validNamespace := o.Metadata.Namespace == "" || isDNSLabel(o.Metadata.Namespace)
	if !isObjectName(o.Metadata.Name) || !validNamespace {
		return errors.New("its name and namespace must be of lower-case letters, digits and dashes")
	}
	return nil
}

// warn adds a warning, unless the object has the same one already.
func (o *object) warn(format string, args ...any) {
	text := fmt.Sprintf(format, args...)
	if !slices.Contains(o.warnings, text) {
		o.warnings = append(o.warnings, text)
	}
}

func (o *object) warnIfUnsupported() {
	switch {
	case o.kind().group == groupKEDA1:
		o.warn("not imported: it is for KEDA 1, whose fields mean other things. Only %s is read.", groupKEDA)
	case o.isFromKEDAOrRabbitMQ() && !slices.Contains(supportedKinds, o.kind()):
		o.warn("not imported: a WorkQueue does not replace any %s of %s. Keep it.", o.Kind, o.APIVersion)
	}
}

// warnOfIgnoredFields takes the paths that decode has returned.
func (o *object) warnOfIgnoredFields(paths []string) {
	for _, path := range paths {
		field := path[strings.LastIndex(path, ".")+1:]
		if consequence, ok := consequenceOfIgnoring[field]; ok {
			o.warn("%s is not carried over: %s.", path, consequence)
		} else {
			o.warn("%s is not carried over.", path)
		}
	}
}

// consequenceOfIgnoring says what happens instead, for the fields that users are most likely to miss.
var consequenceOfIgnoring = map[string]string{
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

// decode reads the part of an object that is at path. It returns the paths of the fields that into lacks.
func decode(path string, part json.RawMessage, into any) (ignored []string, err error) {
	if len(part) == 0 {
		return nil, fmt.Errorf("%s is missing", path)
	}
	unknownFields, err := strictjson.UnmarshalStrict(part, into, strictjson.DisallowUnknownFields)
	if err != nil {
		// Only the standard decoder's type errors can be taken apart.
		if standardErr := json.Unmarshal(part, into); standardErr != nil {
			return nil, explainTypeError(path, standardErr)
		}
		return nil, err
	}
	for _, unknown := range unknownFields {
		if field, ok := errors.AsType[strictjson.FieldError](unknown); ok {
			ignored = append(ignored, path+"."+field.FieldPath())
		}
	}
	return ignored, nil
}

// explainTypeError says which field has the wrong type, in YAML's terms and without its value.
func explainTypeError(path string, err error) error {
	typeErr, ok := errors.AsType[*json.UnmarshalTypeError](err)
	if !ok {
		return err
	}
	// The decoder puts the name of an embedded struct in the path, and the value after its type.
	field := strings.TrimPrefix(typeErr.Field, "scalerSpec.")
	got, _, _ := strings.Cut(typeErr.Value, " ")
	want := cmp.Or(typeNames[typeErr.Type.Kind()], "a whole number")
	return fmt.Errorf("%s must be %s, not this %s", strings.Trim(path+"."+field, "."), want, got)
}

var typeNames = map[reflect.Kind]string{
	reflect.Struct: "an object",
	reflect.Map:    "an object",
	reflect.Slice:  "a list",
	reflect.String: "a string in quotes",
	reflect.Bool:   "true or false",
}

// A scalar is a string that may have been typed without quotes, as in value: 5. A name is never
// one, since YAML would have made false of no, and 7 of 007.
type scalar string

func (s *scalar) UnmarshalJSON(data []byte) error {
	isNumberOrBoolean := bytes.ContainsAny(data[:1], "-0123456789tf")
	if isNumberOrBoolean {
		*s = scalar(data)
		return nil
	}
	return json.Unmarshal(data, (*string)(s))
}

func (s scalar) trimmed() string { return strings.TrimSpace(string(s)) }

func (s scalar) isTrue() bool {
	value, _ := strconv.ParseBool(s.trimmed())
	return value
}

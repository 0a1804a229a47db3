package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	modeQueueLength     = "QueueLength"
	modeConsumptionTime = "ExpectedQueueConsumptionTime"
)

var kedaModes = []string{modeQueueLength, "MessageRate", "DeliverGetRate", "PublishedToDeliveredRatio", modeConsumptionTime}

// triggerSpec is one of KEDA's rabbitmq triggers, as it is written.
type triggerSpec struct {
	Type       string        `json:"type"`
	Name       string        `json:"name"`
	MetricType string        `json:"metricType"`
	Auth       authReference `json:"authenticationRef"`
	Metadata   struct {
		QueueName       string `json:"queueName"`
		Mode            string `json:"mode"`
		Value           scalar `json:"value"`
		QueueLength     scalar `json:"queueLength"`
		ActivationValue scalar `json:"activationValue"`
		UseRegex        scalar `json:"useRegex"`
		Operation       string `json:"operation"`
		PageSize        scalar `json:"pageSize"` // It needs no warning, since every match is counted.
		ExcludeUnacked  scalar `json:"excludeUnacknowledged"`
		UnsafeSSL       scalar `json:"unsafeSsl"`
		Protocol        string `json:"protocol"`
		VhostName       string `json:"vhostName"`
		Host            string `json:"host"`
		HostFromEnv     string `json:"hostFromEnv"`
		UsernameFromEnv string `json:"usernameFromEnv"`
		PasswordFromEnv string `json:"passwordFromEnv"`
	} `json:"metadata"`
}

// A trigger is what a triggerSpec means.
type trigger struct {
	// path is where it is in its object, as in spec.triggers[0].
	path       string
	connection *connection
	queue      v1alpha1.QueueReference
	// value is the target, in the unit that mode gives it.
	mode  string
	value float64
}

// readTriggers returns the rabbitmq triggers that one WorkQueue can stand for. It adds the cron
// triggers to scaling's schedules, and warns of all the others.
func readTriggers(o *object, r resolver, raws []json.RawMessage, scaling *v1alpha1.Scaling) ([]*trigger, error) {
	var triggers []*trigger
	for i, raw := range raws {
		path := fmt.Sprintf("spec.triggers[%d]", i)
		// The type is read alone, because another scaler's fields need not fit our structs.
		var head struct {
			Type string `json:"type"`
		}
		if _, err := decode(path, raw, &head); err != nil {
			return nil, err
		}

		switch head.Type {
		case "rabbitmq":
			t, err := readRabbitMQTrigger(o, r, path, raw, triggers)
			if err != nil {
				return nil, err
			}
			if t != nil {
				triggers = append(triggers, t)
			}
		case "cron":
			if err := importCronTrigger(o, path, raw, scaling); err != nil {
				return nil, err
			}
		default:
			o.warn("%s, of type %q, is not carried over: a WorkQueue scales by its queues and schedules alone.", path, head.Type)
		}
	}
	return triggers, nil
}

// readRabbitMQTrigger returns nil for a trigger that cannot be carried over beside the earlier ones.
func readRabbitMQTrigger(o *object, r resolver, path string, raw json.RawMessage, earlier []*trigger) (*trigger, error) {
	var spec triggerSpec
	ignored, err := decode(path, raw, &spec)
	if err != nil {
		return nil, err
	}
	conn, err := readConnection(o, r, path, spec)
	if err != nil {
		return nil, err
	}
	queue, err := spec.queue(conn.vhost)
	if err != nil {
		o.warn("%s is not carried over: %v.", path, err)
		return nil, nil
	}

	if len(earlier) > 0 {
		first := earlier[0].connection
		if conn.surelyDiffersFrom(first) {
			o.warn("%s is not carried over: it is on another broker or vhost than the first trigger, "+
				"and a WorkQueue has one of each.", path)
			return nil, nil
		}
		if !conn.surelyMatches(first) {
			o.warn("%s is taken to be on the broker and vhost of the first trigger. If it is not, take its queue out of extraQueues.", path)
		}
	}

	mode, value, err := spec.target(path)
	if err != nil {
		return nil, err
	}
	t := &trigger{path: path, connection: conn, queue: queue, mode: mode, value: value}
	warnOfTriggerDifferences(o, t, spec)
	o.warnOfIgnoredFields(ignored)
	return t, nil
}

// literalPattern matches a regular expression that can match only one name.
var literalPattern = regexp.MustCompile(`^\^((?:[\w:-]|\\[.:-])+)\$$`)

// queue returns the queue's name or pattern, or the reason why a WorkQueue cannot have it.
func (spec triggerSpec) queue(vhost string) (v1alpha1.QueueReference, error) {
	text := strings.TrimSpace(spec.Metadata.QueueName)
	if !spec.Metadata.UseRegex.isTrue() || text == "" {
		return v1alpha1.QueueReference{Name: text}, checkQueue(text, vhost)
	}
	if literal := literalPattern.FindStringSubmatch(text); literal != nil {
		name := strings.ReplaceAll(literal[1], `\`, "")
		return v1alpha1.QueueReference{Name: name}, checkQueue(name, vhost)
	}

	// The pattern stays as it is. The broker, which matches it for KEDA, anchors it no more than the operator does.
	if _, err := regexp.Compile(text); err != nil || len(text) > maxShortString {
		return v1alpha1.QueueReference{}, fmt.Errorf("%.60q is no RE2 expression of at most %d bytes (RE2 has no lookahead). "+
			"Write it again as a pattern of extraQueues", text, maxShortString)
	}
	return v1alpha1.QueueReference{Pattern: text}, checkVhost(vhost)
}

func (spec triggerSpec) target(path string) (mode string, value float64, err error) {
	mode = cmp.Or(strings.TrimSpace(spec.Metadata.Mode), modeQueueLength)
	if !slices.Contains(kedaModes, mode) {
		return "", 0, fmt.Errorf("%s.metadata.mode is %q, but must be one of %s", path, mode, strings.Join(kedaModes, ", "))
	}

	field := "value"
	text := spec.Metadata.Value
	if text == "" {
		field = "queueLength" // This is its older name.
		text = spec.Metadata.QueueLength
	}
	if text == "" {
		return mode, kedaQueueLength, nil
	}
	value, err = strconv.ParseFloat(text.trimmed(), 64)
	if err != nil || math.IsNaN(value) || value <= 0 {
		return "", 0, fmt.Errorf("%s.metadata.%s is %q, but must be a number above 0, such as 20 or 2.5", path, field, text)
	}
	return mode, value, nil
}

// warnOfTriggerDifferences names the settings for which a WorkQueue behaves differently from KEDA.
func warnOfTriggerDifferences(o *object, t *trigger, spec triggerSpec) {
	metadata := spec.Metadata
	if pattern := t.queue.Pattern; pattern != "" {
		if !strings.HasPrefix(pattern, "(?i)") {
			o.warn("the pattern %q tells upper from lower case, and KEDA did not. If that matters, put (?i) before it.", pattern)
		}
		if operation := strings.TrimSpace(metadata.Operation); operation != "" && operation != "sum" {
			o.warn("%s.metadata.operation is %q, but the queues that match are added up. "+
				"With ten equally busy there are ten times as many pods.", t.path, operation)
		}
	}
	if metadata.ActivationValue != "" {
		activation, err := strconv.ParseFloat(string(metadata.ActivationValue), 64)
		if err != nil || activation != 0 {
			o.warn("%s.metadata.activationValue is not carried over: the first message starts a pod.", t.path)
		}
	}
	if metadata.ExcludeUnacked.isTrue() {
		o.warn("%s.metadata.excludeUnacknowledged is not carried over: "+
			"messages that workers hold count, so that their pods are kept.", t.path)
	}
	if metadata.UnsafeSSL.isTrue() {
		o.warn("%s.metadata.unsafeSsl is not carried over: the broker's certificate is always checked. "+
			"Put its CA in the Secret's ca.crt.", t.path)
	}
	isPerPod := spec.MetricType == "" || spec.MetricType == "AverageValue"
	if t.mode == modeQueueLength && !isPerPod {
		o.warn("%s.metricType is not carried over: the value becomes the messages for each pod, not a total.", t.path)
	}
}

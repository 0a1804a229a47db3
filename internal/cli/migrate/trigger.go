package migrate

import (
	"cmp"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"workqueue.dev/operator/api/v1alpha1"
)

const (
	modeLength          = "QueueLength"
	modeConsumptionTime = "ExpectedQueueConsumptionTime"
)

// A trigger is one of KEDA's rabbitmq triggers.
type trigger struct {
	Type       string `json:"type"`
	Name       string `json:"name"`
	MetricType string `json:"metricType"`
	Auth       struct {
		Name string `json:"name"`
		Kind string `json:"kind"`
	} `json:"authenticationRef"`
	Metadata struct {
		QueueName       string `json:"queueName"`
		Mode            string `json:"mode"`
		Value           scalar `json:"value"`
		QueueLength     scalar `json:"queueLength"`
		ActivationValue scalar `json:"activationValue"`
		UseRegex        scalar `json:"useRegex"`
		Operation       string `json:"operation"`
		PageSize        scalar `json:"pageSize"` // every match is counted
		ExcludeUnacked  scalar `json:"excludeUnacknowledged"`
		UnsafeSSL       scalar `json:"unsafeSsl"`
		Protocol        string `json:"protocol"`
		VhostName       string `json:"vhostName"`
		Host            string `json:"host"`
		HostFromEnv     string `json:"hostFromEnv"`
		UsernameFromEnv string `json:"usernameFromEnv"`
		PasswordFromEnv string `json:"passwordFromEnv"`
	} `json:"metadata"`

	path   string
	login  *login
	queues v1alpha1.QueueReference
	mode   string
	value  float64
}

func (s scalar) isTrue() bool {
	on, _ := strconv.ParseBool(strings.TrimSpace(string(s)))
	return on
}

// readTriggers gives the rabbitmq triggers that one WorkQueue can stand for, adds the cron triggers
// to the schedules, and warns of the others.
func readTriggers(o *object, s scope, all []json.RawMessage, scaling *v1alpha1.Scaling) (triggers []*trigger, err error) {
	for i, raw := range all {
		path := fmt.Sprintf("spec.triggers[%d]", i)
		// Another scaler's fields need not have our types.
		var head struct {
			Type string `json:"type"`
		}
		if _, err := o.decode(path, raw, &head); err != nil {
			return nil, err
		}
		switch head.Type {
		case "rabbitmq":
			triggers, err = appendTrigger(triggers, o, s, path, raw)
		case "cron":
			err = addSchedule(o, path, raw, scaling)
		default:
			o.warn("%s, of type %q, is not carried over: a WorkQueue scales by its queues and schedules alone.", path, head.Type)
		}
		if err != nil {
			return nil, err
		}
	}
	return triggers, nil
}

func appendTrigger(triggers []*trigger, o *object, s scope, path string, raw json.RawMessage) ([]*trigger, error) {
	t := &trigger{path: path}
	unread, err := o.decode(path, raw, t)
	if err != nil {
		return nil, err
	}
	if t.login, err = readLogin(o, s, t); err != nil {
		return nil, err
	}
	if err := t.readQueues(); err != nil {
		o.warn("%s is not carried over: %v.", path, err)
		return triggers, nil
	}
	if len(triggers) > 0 && !t.login.joins(o, path, triggers[0].login) {
		return triggers, nil
	}
	if err := t.readTarget(); err != nil {
		return nil, err
	}
	t.warnOfDifferences(o)
	o.warnUnread(unread)
	return append(triggers, t), nil
}

// wholeName is a regular expression that can match only one name.
var wholeName = regexp.MustCompile(`^\^((?:[\w:-]|\\[.:-])+)\$$`)

// readQueues keeps a regular expression as it is: the broker, which matches for KEDA, anchors it no more than the operator does.
func (t *trigger) readQueues() error {
	text := strings.TrimSpace(t.Metadata.QueueName)
	switch whole := wholeName.FindStringSubmatch(text); {
	case !t.Metadata.UseRegex.isTrue() || text == "":
		t.queues.Name = text
	case whole != nil:
		t.queues.Name = strings.ReplaceAll(whole[1], `\`, "")
	default:
		if _, err := regexp.Compile(text); err != nil || len(text) > maxShortString {
			return fmt.Errorf("%.60q is no RE2 expression of at most %d bytes (RE2 has no lookahead). Write it again as a pattern of extraQueues", text, maxShortString)
		}
		t.queues.Pattern = text
		return checkVhost(t.login.vhost)
	}
	return checkQueue(t.queues.Name, t.login.vhost)
}

func (t *trigger) readTarget() (err error) {
	t.mode = cmp.Or(strings.TrimSpace(t.Metadata.Mode), modeLength)
	field, text := "value", t.Metadata.Value
	if text == "" {
		field, text = "queueLength", cmp.Or(t.Metadata.QueueLength, scalar(strconv.Itoa(kedaQueueLength)))
	}
	modes := []string{modeLength, "MessageRate", "DeliverGetRate", "PublishedToDeliveredRatio", modeConsumptionTime}
	if !slices.Contains(modes, t.mode) {
		return fmt.Errorf("%s.metadata.mode is %q, but must be one of %s", t.path, t.mode, strings.Join(modes, ", "))
	}
	if t.value, err = strconv.ParseFloat(strings.TrimSpace(string(text)), 64); err != nil || !(t.value > 0) {
		return fmt.Errorf("%s.metadata.%s is %q, but must be a number above 0, such as 20 or 2.5", t.path, field, text)
	}
	return nil
}

func (t *trigger) warnOfDifferences(o *object) {
	if pattern := t.queues.Pattern; pattern != "" {
		if !strings.HasPrefix(pattern, "(?i)") {
			o.warn("the pattern %q tells upper from lower case, and KEDA did not. If that matters, put (?i) before it.", pattern)
		}
		if operation := cmp.Or(strings.TrimSpace(t.Metadata.Operation), "sum"); operation != "sum" {
			o.warn("%s.metadata.operation is %q, but the queues that match are added up. With ten equally busy there are ten times as many pods.", t.path, operation)
		}
	}
	if activation, err := strconv.ParseFloat(string(cmp.Or(t.Metadata.ActivationValue, "0")), 64); err != nil || activation != 0 {
		o.warn("%s.metadata.activationValue is not carried over: the first message starts a pod.", t.path)
	}
	if t.Metadata.ExcludeUnacked.isTrue() {
		o.warn("%s.metadata.excludeUnacknowledged is not carried over: messages that workers hold count, so that their pods are kept.", t.path)
	}
	if t.Metadata.UnsafeSSL.isTrue() {
		o.warn("%s.metadata.unsafeSsl is not carried over: the broker's certificate is always checked. Put its CA in the Secret's ca.crt.", t.path)
	}
	if t.mode == modeLength && cmp.Or(t.MetricType, "AverageValue") != "AverageValue" {
		o.warn("%s.metricType is not carried over: the value becomes the messages for each pod, not a total.", t.path)
	}
}

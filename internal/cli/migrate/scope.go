package migrate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A source is where KEDA gets a parameter.
type source struct {
	// place is for the user. It is "" for a parameter that is not given.
	place string
	// secret and key are set if the place is a Secret in the workers' namespace.
	secret, key string
	// value is "" unless the input has it. It may hold a password.
	value string
}

// A scope looks up the references of one ScaledObject or ScaledJob.
type scope struct {
	in        input
	namespace string
	// owner names what has the workers' pod template. That is nil if it is not in the input.
	owner     string
	template  json.RawMessage
	container string
}

// entry is a key of a Secret or a ConfigMap.
func (s scope) entry(holder kind, name, key string) source {
	at := source{place: fmt.Sprintf("key %q of %s %q", key, holder.name, name)}
	if holder == kindSecret {
		at.secret, at.key = name, key
	}
	if o := s.in.find(holder, s.namespace, name); o != nil {
		// A value that cannot be read, such as a placeholder or a sealed one, stays unknown.
		var data, plain map[string]scalar
		_, _ = json.Unmarshal(o.Data, &data), json.Unmarshal(o.StringData, &plain)
		value := string(data[key])
		if holder == kindSecret {
			decoded, err := base64.StdEncoding.DecodeString(value)
			if value = string(decoded); err != nil {
				value = ""
			}
		}
		at.value = strings.TrimSpace(cmp.Or(string(plain[key]), value))
	}
	return at
}

// variable follows a variable of the workers to where it is set, if their pod template is in the input.
func (s scope) variable(name, container string) source {
	if name == "" {
		return source{}
	}
	at := source{place: fmt.Sprintf("the variable %q of %s", name, s.owner)}
	var template corev1.PodTemplateSpec
	if json.Unmarshal(s.template, &template) != nil {
		return at
	}
	containers := template.Spec.Containers
	i := slices.IndexFunc(containers, func(c corev1.Container) bool { return c.Name == cmp.Or(container, s.container, c.Name) })
	if i < 0 {
		return at
	}
	for _, env := range containers[i].Env {
		switch from := env.ValueFrom; {
		case env.Name != name:
		case from != nil && from.SecretKeyRef != nil:
			return s.entry(kindSecret, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		case from != nil && from.ConfigMapKeyRef != nil:
			return s.entry(kindConfigMap, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		default:
			at.value = env.Value
			return at
		}
	}
	for _, from := range containers[i].EnvFrom {
		var entry source
		if key, ok := strings.CutPrefix(name, from.Prefix); ok && from.SecretRef != nil {
			entry = s.entry(kindSecret, from.SecretRef.Name, key)
		} else if ok && from.ConfigMapRef != nil {
			entry = s.entry(kindConfigMap, from.ConfigMapRef.Name, key)
		}
		if entry.value != "" {
			at = entry
		}
	}
	return at
}

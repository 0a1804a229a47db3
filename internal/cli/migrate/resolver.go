package migrate

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// A parameter is one of a trigger's connection settings, such as its host, and where KEDA gets it from.
// The zero value is a parameter that is not given.
type parameter struct {
	// place describes where it is set, for the user.
	place string
	// secret and key are set if that place is a Secret in the workers' namespace.
	secret string
	key    string
	// value is "" unless the input has it. It may hold a password.
	value string
}

func (p parameter) isGiven() bool { return p.place != "" }

// A resolver follows the references of one ScaledObject or ScaledJob through the input.
type resolver struct {
	in        input
	namespace string
	// workload describes what has the workers' pod template, for the user.
	workload string
	// podTemplate is nil if it is not in the input.
	podTemplate json.RawMessage
	// container is the one whose environment KEDA reads, or "" for the first.
	container string
}

// envVar follows an environment variable of the workers to where it is set, as far as the input shows.
// If container is "", it is the resolver's.
func (r resolver) envVar(name, container string) parameter {
	if name == "" {
		return parameter{}
	}
	found := parameter{place: fmt.Sprintf("the environment variable %q of %s", name, r.workload)}
	c := r.findContainer(cmp.Or(container, r.container))
	if c == nil {
		return found
	}

	for _, env := range c.Env {
		if env.Name != name {
			continue
		}
		switch from := env.ValueFrom; {
		case from != nil && from.SecretKeyRef != nil:
			return lookUpKey(r.in, kindSecret, r.namespace, from.SecretKeyRef.Name, from.SecretKeyRef.Key)
		case from != nil && from.ConfigMapKeyRef != nil:
			return lookUpKey(r.in, kindConfigMap, r.namespace, from.ConfigMapKeyRef.Name, from.ConfigMapKeyRef.Key)
		}
		found.value = env.Value
		return found
	}

	// Of several envFrom sources, the last one that has the key wins.
	for _, from := range c.EnvFrom {
		if candidate := r.envFrom(from, name); candidate.value != "" {
			found = candidate
		}
	}
	return found
}

func (r resolver) envFrom(from corev1.EnvFromSource, name string) parameter {
	key, hasPrefix := strings.CutPrefix(name, from.Prefix)
	switch {
	case hasPrefix && from.SecretRef != nil:
		return lookUpKey(r.in, kindSecret, r.namespace, from.SecretRef.Name, key)
	case hasPrefix && from.ConfigMapRef != nil:
		return lookUpKey(r.in, kindConfigMap, r.namespace, from.ConfigMapRef.Name, key)
	}
	return parameter{}
}

// findContainer returns the first container if name is "", and nil if the input does not have it.
func (r resolver) findContainer(name string) *corev1.Container {
	var template corev1.PodTemplateSpec
	if err := json.Unmarshal(r.podTemplate, &template); err != nil {
		return nil
	}
	for _, c := range template.Spec.Containers {
		if name == "" || c.Name == name {
			return &c
		}
	}
	return nil
}

// An authReference names a TriggerAuthentication or a ClusterTriggerAuthentication.
type authReference struct {
	Name string `json:"name"`
	Kind string `json:"kind"`
}

type authSpec struct {
	Secrets    []keyReference `json:"secretTargetRef"`
	ConfigMaps []keyReference `json:"configMapTargetRef"`
	Env        []struct {
		Parameter string `json:"parameter"`
		Name      string `json:"name"`
		Container string `json:"containerName"`
	} `json:"env"`
}

type keyReference struct {
	Parameter string `json:"parameter"`
	Name      string `json:"name"`
	Key       string `json:"key"`
}

// An authentication is what an authReference leads to.
type authentication struct {
	parameters map[string]parameter
	// missing stands in for the host if the referenced object is not in the input.
	missing parameter
}

var supportedAuthParameters = []string{"host", "protocol", "vhostName", "username", "password", "tls", "ca", "cert", "key"}

func (r resolver) authentication(ref authReference) (authentication, error) {
	if ref.Name == "" {
		return authentication{}, nil
	}
	authKind := kindAuth
	namespace := r.namespace
	if ref.Kind == kindClusterAuth.name {
		authKind = kindClusterAuth
		namespace = ""
	}
	o := r.in.find(authKind, namespace, ref.Name)
	if o == nil {
		place := fmt.Sprintf("%s %q, which is not in the input", authKind.name, ref.Name)
		return authentication{missing: parameter{place: place}}, nil
	}
	var spec authSpec
	ignored, err := decode("spec", o.Spec, &spec)
	if err != nil {
		return authentication{}, fmt.Errorf("%s in %s: %w", o, o.file, err)
	}
	o.warnOfIgnoredFields(ignored)

	lookUp := func(holder kind, key keyReference) parameter {
		p := lookUpKey(r.in, holder, namespace, key.Name, key.Key)
		if authKind == kindClusterAuth {
			p.place += " in KEDA's namespace"
			p.secret = "" // A WorkQueue cannot use a Secret of another namespace.
		}
		return p
	}
	// As in KEDA, a Secret overrides a ConfigMap, which overrides an environment variable.
	parameters := map[string]parameter{}
	for _, env := range spec.Env {
		parameters[env.Parameter] = r.envVar(env.Name, env.Container)
	}
	for _, key := range spec.ConfigMaps {
		parameters[key.Parameter] = lookUp(kindConfigMap, key)
	}
	for _, key := range spec.Secrets {
		parameters[key.Parameter] = lookUp(kindSecret, key)
	}

	for _, name := range slices.Sorted(maps.Keys(parameters)) {
		if !slices.Contains(supportedAuthParameters, name) {
			o.warn("the parameter %q is not carried over.", name)
		}
	}
	return authentication{parameters: parameters}, nil
}

// lookUpKey returns a key of a Secret or a ConfigMap. Its value stays unknown if the object is not in
// the input, or if the value cannot be read, as with a placeholder or a sealed one.
func lookUpKey(in input, holder kind, namespace, name, key string) parameter {
	p := parameter{place: fmt.Sprintf("key %q of %s %q", key, holder.name, name)}
	if holder == kindSecret {
		p.secret = name
		p.key = key
	}
	o := in.find(holder, namespace, name)
	if o == nil {
		return p
	}

	var data, stringData map[string]scalar
	_ = json.Unmarshal(o.Data, &data)
	_ = json.Unmarshal(o.StringData, &stringData)
	switch {
	case stringData[key] != "":
		p.value = stringData[key].trimmed()
	case holder == kindConfigMap:
		p.value = data[key].trimmed()
	default:
		if decoded, err := base64.StdEncoding.DecodeString(string(data[key])); err == nil {
			p.value = strings.TrimSpace(string(decoded))
		}
	}
	return p
}

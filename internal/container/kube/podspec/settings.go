package podspec

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
)

// Each function here turns a setting into a patch. The API server judges the values themselves.

// Image sets the worker's image.
func Image(name string) (string, error) {
	if name == "" || strings.ContainsAny(name, " \t\n") {
		return "", errors.New("write an image's name")
	}
	return inWorker("image", quote(name)), nil
}

// Resources takes a container's resources, as JSON.
func Resources(text string) (string, error) {
	var resources struct{ Requests, Limits map[string]json.RawMessage }
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&resources) != nil || !json.Valid([]byte(text)) {
		return "", errors.New("write requests and limits as for a container, such as {limits: {cpu: 4, memory: 8Gi}}")
	}
	return inWorker("resources", text), nil
}

// NodeSelector takes LABEL=VALUE.
func NodeSelector(text string) (string, error) {
	label, value, ok := strings.Cut(text, "=")
	if !ok || label == "" {
		return "", errors.New("write `LABEL: VALUE`")
	}
	return inSpec("nodeSelector", "{"+quote(label)+":"+quote(value)+"}"), nil
}

// Tolerations takes a pod's list, as JSON.
func Tolerations(text string) (string, error) {
	var list []map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &list) != nil {
		return "", errors.New("write a list as for a pod, such as [{key: spot, operator: Exists}]")
	}
	return inSpec("tolerations", text), nil
}

// PullSecret takes the name of a Secret with which the node pulls the worker's image.
func PullSecret(name string) (string, error) {
	if name == "" {
		return "", errors.New("write a Secret's name")
	}
	return inSpec("imagePullSecrets", `[{"name":`+quote(name)+`}]`), nil
}

// RuntimeClass takes a RuntimeClass's name.
func RuntimeClass(name string) (string, error) {
	if name == "" {
		return "", errors.New("write a RuntimeClass's name")
	}
	return inSpec("runtimeClassName", quote(name)), nil
}

// HostUsers gives the pod a user namespace when it is off.
func HostUsers(on bool) string { return inSpec("hostUsers", fmt.Sprint(on)) }

// Privileged can be off under a runtime that runs dockerd without it.
func Privileged(on bool) string {
	return inWorker("securityContext", fmt.Sprintf(`{"privileged":%t}`, on))
}

// Patch takes a part of a pod, as JSON, and refuses one that a worker cannot have.
func Patch(text string) (string, error) {
	_, err := New([]string{text})
	return text, err
}

func inSpec(key, value string) string { return fmt.Sprintf(`{"spec":{%q:%s}}`, key, value) }

func inWorker(key, value string) string {
	return inSpec("containers", fmt.Sprintf(`[{"name":%q,%q:%s}]`, Container, key, value))
}

func quote(text string) string {
	quoted, _ := json.Marshal(text)
	return string(quoted)
}

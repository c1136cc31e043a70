package podspec

import (
	"maps"
	"slices"
)

// object is a JSON object. A patch may use any field of any release of Kubernetes, so no struct can hold a pod.
type object = map[string]any

// mergeKey names, for a list whose items are merged, the field that tells one item from another.
func mergeKey(list string) string {
	switch list {
	case "containers", "initContainers", "volumes", "env", "imagePullSecrets":
		return "name"
	case "volumeMounts":
		return "mountPath"
	}
	return ""
}

// merge returns base with a patch, and changes neither. Objects merge, null removes a field, and a list replaces the
// earlier one unless it has a mergeKey.
func merge(base, patch object) object {
	merged := object{}
	maps.Copy(merged, base)
	for key, value := range patch {
		switch value := value.(type) {
		case nil:
			delete(merged, key)
		case object:
			old, _ := merged[key].(object)
			merged[key] = merge(old, value)
		case []any:
			old, _ := merged[key].([]any)
			merged[key] = mergeList(old, value, mergeKey(key))
		default:
			merged[key] = value
		}
	}
	return merged
}

func mergeList(base, patch []any, key string) []any {
	if key == "" {
		return patch
	}
	merged := slices.Clone(base)
	for _, item := range patch {
		next, _ := item.(object)
		name, named := next[key].(string)
		i := slices.IndexFunc(merged, func(old any) bool {
			fields, _ := old.(object)
			return named && fields[key] == name
		})
		if i < 0 {
			merged = append(merged, item)
		} else {
			merged[i] = merge(merged[i].(object), next)
		}
	}
	return merged
}

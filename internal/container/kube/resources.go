package kube

import (
	"encoding/json"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// amounts returns what the worker's container asks for, by the names that a quota uses, such as requests.cpu.
func amounts(spec podspec.Spec) map[string]resource.Quantity {
	found := map[string]resource.Quantity{}
	add := func(prefix string, list map[string]json.RawMessage) {
		for name, text := range list {
			if amount, err := resource.ParseQuantity(strings.Trim(string(text), `"`)); err == nil {
				found[prefix+name] = amount
			}
		}
	}
	for _, c := range spec.Containers {
		if c.Name == podspec.Container && c.Resources != nil {
			add("requests.", c.Resources.Requests)
			add("limits.", c.Resources.Limits)
		}
	}
	return found
}

// sizeOf returns a worker's limits or, where it has none, its requests. The engine would report the whole node.
func sizeOf(spec podspec.Spec) (cpus int, memory int64) {
	all := amounts(spec)
	most := func(name string) int64 {
		amount, limited := all["limits."+name]
		if !limited {
			amount = all["requests."+name]
		}
		return amount.Value()
	}
	return int(most("cpu")), most("memory")
}

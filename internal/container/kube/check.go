package kube

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net/http"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// Finding is the outcome of one check: an error, or a text that may come with a warning.
type Finding struct {
	Check, Text, Warning string
	Err                  error
}

// Check finds out whether workers could start, and starts none. It stops at the first failure. If the namespace needs
// setting up, manifest is the YAML that does so.
func Check(ctx context.Context, options container.Options) (findings []Finding, manifest string) {
	api, template, err := configure(options)
	if err != nil {
		return []Finding{{Check: "engine", Err: err}}, ""
	}
	version, err := api.Version(ctx)
	if err != nil {
		return []Finding{{Check: "engine", Err: api.Explain(err)}}, ""
	}
	findings = []Finding{{Check: "engine", Text: fmt.Sprintf("Kubernetes %s at %s, as %s", version, api.Server,
		api.Address())}}

	rights := Finding{Check: "rights", Text: "you may create, watch, exec in and delete pods in " + api.Namespace}
	if isShared(api.Namespace) {
		rights.Warning = "those rights reach every pod of " + api.Namespace + ", so give nestbox a namespace of its own"
	}
	rights.Err = checkRights(ctx, api)
	if rights.Err != nil {
		return append(findings, rights), setUp(ctx, api)
	}
	findings = append(findings, rights)

	admitted, err := dryRun(ctx, api, template)
	if err != nil {
		_, explained := explainCreate(api, err)
		if strings.Contains(err.Error(), " quota") {
			return append(findings, Finding{Check: "quota", Err: explained}), ""
		} else if apiserver.Code(err) == http.StatusNotFound || strings.Contains(err.Error(), "PodSecurity") {
			manifest = setUp(ctx, api)
		}
		return append(findings, Finding{Check: "admission", Err: explained}), manifest
	}
	admission := Finding{Check: "admission", Text: "the worker's pod is admitted"}
	if admitted.RootOnNode() {
		admission.Warning = "workers are privileged, and so are root on their nodes; " +
			"kubernetes.host_users or kubernetes.runtime_class can change that"
	}
	admission.Err = checkAdmitted(template.Spec, admitted)
	if admission.Err != nil {
		return append(findings, admission), ""
	}
	if rights.Warning != "" {
		manifest = setUp(ctx, api)
	}
	return append(findings, admission, checkQuota(ctx, api, admitted, max(options.Engine.Workers, 1))), manifest
}

func dryRun(ctx context.Context, api *apiserver.Client, template podspec.Template) (podspec.Spec, error) {
	manifest, err := template.Manifest(podspec.Identity{Name: "nestbox-doctor", Run: "doctor", Owner: "doctor"})
	if err != nil {
		return podspec.Spec{}, err
	}
	pod, err := api.Create(ctx, manifest, true)
	return pod.Spec, err
}

// checkQuota follows a dry run, which has found room for one worker.
func checkQuota(ctx context.Context, api *apiserver.Client, spec podspec.Spec, wanted int) Finding {
	quotas, err := api.Quotas(ctx)
	if refusal, refused := errors.AsType[*apiserver.Refusal](err); refused && refusal.Code == http.StatusForbidden {
		return Finding{Check: "quota", Text: "there is room for a worker; to count further you must be " +
			"allowed to list resourcequotas"}
	} else if err != nil {
		return Finding{Check: "quota", Err: api.Explain(err)}
	}
	room, limit := roomIn(quotas, spec)
	if limit == "" {
		return Finding{Check: "quota", Text: "none limits the workers"}
	}
	found := Finding{Check: "quota", Text: fmt.Sprintf("%s has room for %d more", limit, room)}
	if room < int64(wanted) {
		found.Warning = fmt.Sprintf("a run would work with fewer than the %d workers that you allow", wanted)
	}
	return found
}

// roomIn returns how many more workers fit, and which limit sets that. It leaves out quotas for only some pods.
func roomIn(quotas []apiserver.Quota, spec podspec.Spec) (room int64, limit string) {
	needs := amounts(spec)
	needs["pods"], needs["count/pods"] = resource.MustParse("1"), resource.MustParse("1")
	room = math.MaxInt64
	for _, quota := range quotas {
		for name, text := range quota.Status.Hard {
			need, named := needs[name]
			if !named {
				need = needs["requests."+name]
			}
			free, err := resource.ParseQuantity(text)
			if err != nil || need.Sign() <= 0 || len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil {
				continue
			}
			used, _ := resource.ParseQuantity(quota.Status.Used[name])
			free.Sub(used)
			// The margin is for fractions such as 300m / 100m.
			fits := max(int64(free.AsApproximateFloat64()/need.AsApproximateFloat64()+1e-9), 0)
			if fits < room {
				room, limit = fits, fmt.Sprintf("the quota %s (%s: %s)", quota.Metadata.Name, name, text)
			}
		}
	}
	return room, limit
}

package kube

import (
	"cmp"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// Times for which a failed create is tried again.
const (
	// settling covers a new namespace, and an API server that has yet to load its roles.
	settling = 8 * time.Second
	outage   = 2 * time.Minute
	forever  = time.Duration(1<<63 - 1)
)

// explainCreate says why a pod was not created, and for how long that may pass by itself.
func explainCreate(api *apiserver.Client, err error) (patience time.Duration, _ error) {
	code, message := apiserver.Code(err), sentence(err.Error())
	// The pod's name would make each try a new reason.
	if _, why, named := strings.Cut(message, " is forbidden: "); named {
		message = why
	}
	has := func(text string) bool { return strings.Contains(message, text) }
	switch {
	case code == http.StatusUnauthorized:
		return settling, api.Explain(err)
	case code == 0 || code == http.StatusTooManyRequests || code == http.StatusConflict ||
		code >= http.StatusInternalServerError || has("not yet ready") || has("status unknown for quota"):
		return outage, fmt.Errorf("the cluster cannot create a pod now: %s", message)
	case has("exceeded quota"):
		return forever, fmt.Errorf("the quota is reached (%s)", strings.TrimPrefix(message, "exceeded quota: "))
	case has("failed quota"):
		return 0, fmt.Errorf("the namespace %s has a quota that needs more settings (%s); "+
			"give them in kubernetes.resources", api.Namespace, message)
	case code == http.StatusNotFound:
		return 0, fmt.Errorf("the cluster has no namespace %s; %s", api.Namespace, seeDoctor(api))
	case has("cannot create resource"):
		return settling, missingRights(api, []string{"create pods"})
	case has("service account") && has("not found"):
		return settling, errors.New(message)
	case has("violates PodSecurity"):
		return 0, fmt.Errorf("admission refuses the worker's pod, which must be privileged: it %s; "+
			"use a namespace that allows privileged pods: %s", message, seeDoctor(api))
	case has("denied") || code == http.StatusForbidden && !has("not found"):
		return 0, fmt.Errorf("admission refuses the worker's pod, which is privileged by default: %s; "+
			"change the settings under kubernetes, or ask for a namespace that allows it", message)
	}
	return 0, fmt.Errorf("the cluster refuses the worker's pod: %s; check the settings under kubernetes", message)
}

// checkAdmitted refuses a pod from which the cluster has taken a protection.
func checkAdmitted(asked, got podspec.Spec) error {
	on := new(true)
	if volume := got.TokenVolume(); volume != "" {
		return fmt.Errorf("admission has added a service account token to the worker's pod (the volume %s), "+
			"and a worker must have none; turn that injection off for the namespace, "+
			"or with a label in kubernetes.pod_patch", volume)
	} else if !*cmp.Or(asked.HostUsers, on) && *cmp.Or(got.HostUsers, on) {
		return errors.New("the cluster has dropped hostUsers: false, so the worker would be root on its node; " +
			"turn on its UserNamespacesSupport, or remove kubernetes.host_users")
	}
	return nil
}

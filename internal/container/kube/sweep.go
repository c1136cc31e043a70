package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"os"
	"time"

	"github.com/nestbox/nestbox/internal/base/sorted"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

// Clean removes the pods that dead runs have left at options.Engine, and counts them.
func Clean(ctx context.Context, options container.Options) (int, error) {
	api, _, err := configure(options)
	if err != nil {
		return 0, err
	}
	return sweep(ctx, api)
}

// Unswept returns the addresses at which this machine's dead runs may have left pods.
func Unswept() []string {
	var addresses []string
	for _, o := range localOwners() {
		if o.dead {
			addresses = append(addresses, o.Address)
		}
	}
	return sorted.Union(addresses)
}

func sweep(ctx context.Context, api *apiserver.Client) (removed int, err error) {
	// An owner that is dead before the list is made has all of its pods in it.
	owners := localOwners()
	list, err := api.List(ctx, podspec.LabelRun+","+podspec.LabelOwner)
	if apiserver.Code(err) == http.StatusForbidden {
		return 0, missingRights(api, []string{"list pods"})
	} else if err != nil {
		return 0, api.Explain(err)
	}
	for _, pod := range list.Pods {
		o, local := owners[pod.Metadata.Labels[podspec.LabelOwner]]
		if local && !o.dead || !local && !abandoned(pod, list.Time) {
			continue
		}
		if failed := api.Delete(ctx, pod.Metadata.Name, true); failed != nil {
			err = cmp.Or(err, fmt.Errorf("cannot delete the pod %s: %w", pod.Metadata.Name, failed))
		} else {
			removed++
		}
	}
	for _, o := range owners {
		if err == nil && o.dead && o.Server == api.Server && o.Namespace == api.Namespace {
			_ = os.Remove(o.path)
		}
	}
	return removed, err
}

// abandoned reports a pod that can serve no run, whoever has made it. One that runs ends by itself if its run is dead.
func abandoned(pod *apiserver.Pod, now time.Time) bool {
	created, deleted := pod.Metadata.CreationTimestamp, pod.Metadata.DeletionTimestamp
	switch {
	case pod.Ended():
		return true
	case !deleted.IsZero():
		// Its node has not confirmed the end.
		return now.Sub(deleted) > 2*maxSilence
	}
	return pod.Status.Phase == "Pending" && now.Sub(created) > maxPending+maxPending/2
}

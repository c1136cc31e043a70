package kube

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

// checkRights fails before any pod is made, so that none is left for want of the right to delete it.
func checkRights(ctx context.Context, api *apiserver.Client) error {
	missing := []string{"create pods", "list pods", "watch pods", "delete pods", "create pods/exec", "get pods/exec"}
	problems := make([]error, len(missing))
	ask := func(i int) {
		verb, resource, _ := strings.Cut(missing[i], " ")
		allowed, err := api.Allows(ctx, verb, resource)
		// Where one may not even ask, the calls themselves will tell.
		if allowed || apiserver.Code(err) == http.StatusForbidden {
			missing[i], err = "", nil
		}
		problems[i] = err
	}
	// The first goes alone, so that a credential plugin that fails is run once.
	ask(0)
	var all sync.WaitGroup
	for i := 1; i < len(missing) && problems[0] == nil; i++ {
		all.Go(func() { ask(i) })
	}
	all.Wait()
	if err := cmp.Or(problems...); err != nil {
		return api.Explain(err)
	}
	if missing = slices.DeleteFunc(missing, func(right string) bool { return right == "" }); len(missing) > 0 {
		return missingRights(api, missing)
	}
	return nil
}

func missingRights(api *apiserver.Client, rights []string) error {
	return fmt.Errorf("you may not %s in the namespace %s; %s",
		strings.Join(rights, ", "), api.Namespace, seeDoctor(api))
}

func seeDoctor(api *apiserver.Client) string {
	return fmt.Sprintf("`nestbox doctor --manifest --engine %s` prints the Namespace and Role to apply", api.Address())
}

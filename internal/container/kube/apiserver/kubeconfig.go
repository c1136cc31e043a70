package apiserver

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	// kubectl knows this one provider besides plugins.
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
)

// Place is a namespace of a cluster.
type Place struct {
	// Context is empty for the cluster in which this process runs.
	Context, Namespace string
	Server             string
}

// Address returns what --engine takes for this place.
func (p Place) Address() string { return container.Kubernetes + "://" + p.Context + "/" + p.Namespace }

// load reads the kubeconfig as kubectl does or, without one, the pod's service account.
func load(address string, exposed exposure) (*rest.Config, Place, error) {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.MigrationRules, rules.WarnIfAllMissing = nil, false
	for _, path := range rules.GetLoadingPrecedence() {
		if err := exposed.refuse("the kubeconfig", path); err != nil {
			return nil, Place{}, err
		}
	}
	files := strings.Join(rules.GetLoadingPrecedence(), ", ")
	file, err := rules.Load()
	if err != nil {
		return nil, Place{}, fmt.Errorf("cannot read the kubeconfig: %w; repair it, or set KUBECONFIG", err)
	}
	place, err := parseAddress(address, file)
	if err != nil {
		return nil, place, err
	}
	overrides := &clientcmd.ConfigOverrides{CurrentContext: place.Context}
	loaded := clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides)
	config, err := loaded.ClientConfig()
	switch {
	case clientcmd.IsEmptyConfig(err) && len(file.Contexts) > 0:
		return nil, place, fmt.Errorf("the kubeconfig (%s) chooses no cluster; "+
			"write --engine kubernetes://CONTEXT with one of %s", files, contexts(file))
	case clientcmd.IsEmptyConfig(err):
		return nil, place, fmt.Errorf("there is no cluster in %s, and nestbox is not in a pod with a service account; "+
			"set KUBECONFIG as for kubectl", files)
	case err != nil:
		return nil, place, fmt.Errorf("cannot use the kubeconfig (%s): %w; check it with `kubectl get pods`",
			files, err)
	}
	if place.Namespace == "" {
		if place.Namespace, _, err = loaded.Namespace(); err != nil {
			return nil, place, err
		}
	}
	if valid, _ := regexp.MatchString(`^[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?$`, place.Namespace); !valid {
		return nil, place, fmt.Errorf("%q cannot name a namespace; use at most 63 of a-z, 0-9 and -", place.Namespace)
	}
	place.Server = config.Host
	return config, place, exposed.guard(config)
}

// parseAddress needs the kubeconfig, since a context's name may hold slashes: only if the whole is no context's name is
// its last part a namespace.
func parseAddress(address string, file *clientcmdapi.Config) (Place, error) {
	name := strings.TrimPrefix(strings.TrimPrefix(address, container.Kubernetes), "://")
	place := Place{Context: name}
	if i := strings.LastIndexByte(name, '/'); i >= 0 && file.Contexts[name] == nil {
		place.Context, place.Namespace = name[:i], name[i+1:]
	}
	place.Context = cmp.Or(place.Context, file.CurrentContext)
	switch {
	case place.Context == "" || file.Contexts[place.Context] != nil:
		return place, nil
	case len(file.Contexts) == 0:
		return place, errors.New("the kubeconfig has no contexts; set KUBECONFIG as for kubectl or, " +
			"inside a pod, write --engine kubernetes:///NAMESPACE")
	}
	missing := fmt.Sprintf("%q", place.Context)
	if place.Namespace != "" && name[0] != '/' {
		missing += fmt.Sprintf(" or %q", name)
	}
	return place, fmt.Errorf("the kubeconfig has no context %s; write --engine kubernetes://CONTEXT/NAMESPACE "+
		"with one of %s", missing, contexts(file))
}

func contexts(file *clientcmdapi.Config) string {
	return truncate.List(slices.Sorted(maps.Keys(file.Contexts)))
}

package apiserver

import (
	"context"
	"encoding/json"
	"net/http"
	"strings"
)

// Version returns the cluster's, such as v1.34.4.
func (c *Client) Version(ctx context.Context) (string, error) {
	var version struct{ GitVersion string }
	err := c.send(ctx, http.MethodGet, c.url("/version", nil), nil, into(&version))
	return version.GitVersion, err
}

// Allows reports whether the user may do something in the namespace, to a resource such as pods or pods/exec.
func (c *Client) Allows(ctx context.Context, verb, resource string) (bool, error) {
	resource, subresource, _ := strings.Cut(resource, "/")
	question, _ := json.Marshal(map[string]map[string]map[string]string{"spec": {"resourceAttributes": {
		"namespace": c.Namespace, "verb": verb, "resource": resource, "subresource": subresource,
	}}})
	var review struct{ Status struct{ Allowed bool } }
	const path = "/apis/authorization.k8s.io/v1/selfsubjectaccessreviews"
	err := c.send(ctx, http.MethodPost, c.url(path, nil), question, into(&review))
	return review.Status.Allowed, err
}

// User returns the name by which the cluster knows the user.
func (c *Client) User(ctx context.Context) (string, error) {
	var review struct {
		Status struct{ UserInfo struct{ Username string } }
	}
	const path = "/apis/authentication.k8s.io/v1/selfsubjectreviews"
	err := c.send(ctx, http.MethodPost, c.url(path, nil), []byte("{}"), into(&review))
	return review.Status.UserInfo.Username, err
}

// Quota is a ResourceQuota. Its amounts are by the name of a resource, such as pods or requests.cpu.
type Quota struct {
	Metadata struct{ Name string }
	Spec     struct {
		Scopes        []string
		ScopeSelector *struct{}
	}
	Status struct{ Hard, Used map[string]string }
}

// Quotas returns those of the namespace.
func (c *Client) Quotas(ctx context.Context) ([]Quota, error) {
	var list struct{ Items []Quota }
	err := c.send(ctx, http.MethodGet, c.url("resourcequotas", nil), nil, into(&list))
	return list.Items, err
}

package cluster

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
)

// Token returns an account's bearer token.
func (c *Cluster) Token(account string) string {
	token, _ := os.ReadFile(c.path(account + ".token"))
	return string(token)
}

// Credentials returns an account's entry for the user of a kubeconfig.
func (c *Cluster) Credentials(account string) string {
	return fmt.Sprintf("{token: %q}", c.Token(account))
}

// kubeconfig has one context, which is named test.
func (c *Cluster) kubeconfig(server, namespace, credentials string) []byte {
	return fmt.Appendf(nil, `apiVersion: v1
kind: Config
current-context: test
contexts: [{name: test, context: {cluster: test, user: test, namespace: %q}}]
clusters: [{name: test, cluster: {server: "https://%s", certificate-authority: %q}}]
users: [{name: test, user: %s}]
`, namespace, server, c.path("tls.crt"), credentials)
}

func (c *Cluster) connect() error {
	certificate, err := os.ReadFile(c.path("tls.crt"))
	if err != nil {
		return err
	}
	if c.Link, err = c.NewLink(); err != nil {
		return err
	}
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(certificate)
	c.client = &http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}}}
	c.closers = append(c.closers, c.Link.Close)
	return nil
}

// Request calls the API as the administrator. The body is JSON, or empty.
func (c *Cluster) Request(ctx context.Context, method, path, body string) ([]byte, error) {
	request, err := http.NewRequestWithContext(ctx, method, "https://"+c.Link.address()+path, strings.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header.Set("Authorization", "Bearer "+c.Token(Admin))
	request.Header.Set("Content-Type", "application/json")
	response, err := c.client.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode >= http.StatusMultipleChoices {
		err = fmt.Errorf("%s %s: %s: %s", method, path, response.Status, answer)
	}
	return answer, err
}

// Kubectl runs kubectl as the administrator, and returns its output.
func (c *Cluster) Kubectl(ctx context.Context, namespace, input string, args ...string) (string, error) {
	config, err := os.CreateTemp(c.Dir, "kubectl-")
	if err != nil {
		return "", err
	}
	defer os.Remove(config.Name())
	defer config.Close()
	if _, err := config.Write(c.Link.Kubeconfig(namespace, c.Credentials(Admin))); err != nil {
		return "", err
	}
	cmd := exec.CommandContext(ctx, "kubectl", args...)
	// kubectl keeps a cache in the home directory.
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + c.Dir, "KUBECONFIG=" + config.Name()}
	cmd.Stdin = strings.NewReader(input)
	return output(cmd)
}

// AwaitNamespace waits until a new namespace has the service account without which it admits no pod.
func (c *Cluster) AwaitNamespace(ctx context.Context, name string) error {
	return c.awaitPath(ctx, "/api/v1/namespaces/"+name+"/serviceaccounts/default")
}

func (c *Cluster) awaitAPI(ctx context.Context) error { return c.awaitPath(ctx, "/readyz") }

func (c *Cluster) awaitPath(ctx context.Context, path string) error {
	return await(ctx, func() bool {
		_, err := c.Request(ctx, http.MethodGet, path, "")
		return err == nil
	})
}

// Pod is the part of a pod that tests look at.
type Pod struct {
	Metadata struct{ Name, UID string }
	Spec     struct{ NodeName string }
	Status   struct{ Phase string }
}

// Pods lists the pods of a namespace.
func (c *Cluster) Pods(ctx context.Context, namespace string) ([]Pod, error) {
	return list[Pod](ctx, c, "/api/v1/namespaces/"+namespace+"/pods")
}

type condition struct{ Type, Status string }

type node struct {
	Spec   struct{ Taints []struct{} }
	Status struct{ Conditions []condition }
}

// AwaitNodes waits until every node takes pods.
func (c *Cluster) AwaitNodes(ctx context.Context) error {
	return await(ctx, func() bool {
		nodes, _ := list[node](ctx, c, "/api/v1/nodes")
		return len(nodes) == len(Nodes) && !slices.ContainsFunc(nodes, func(n node) bool {
			return len(n.Spec.Taints) > 0 || !slices.Contains(n.Status.Conditions, condition{"Ready", "True"})
		})
	})
}

func list[T any](ctx context.Context, c *Cluster, path string) ([]T, error) {
	body, err := c.Request(ctx, http.MethodGet, path, "")
	if err != nil {
		return nil, err
	}
	var answer struct{ Items []T }
	err = json.Unmarshal(body, &answer)
	return answer.Items, err
}

package kube

import (
	"context"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
)

const setUpManifest = `# Have an administrator apply this, then use --engine %[3]s
apiVersion: v1
kind: Namespace
metadata:
  name: %[1]q
  labels:
    # Whoever may create pods here can become root on a node. Keep other work out of this namespace.
    pod-security.kubernetes.io/enforce: privileged
---
apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: nestbox, namespace: %[1]q}
rules:
  - {apiGroups: [""], resources: [pods], verbs: [create, get, list, watch, delete]}
  - {apiGroups: [""], resources: [pods/exec], verbs: [create, get]}
  # This one only helps to say why a worker waits.
  - {apiGroups: [""], resources: [events, resourcequotas], verbs: [list]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: nestbox, namespace: %[1]q}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: nestbox}
subjects:
  - %[2]s
`

// Manifest returns the Namespace, the Role and its binding to the user, as YAML.
func Manifest(ctx context.Context, options container.Options) (string, error) {
	api, _, err := configure(options)
	if err != nil {
		return "", err
	}
	return setUp(ctx, api), nil
}

func setUp(ctx context.Context, api *apiserver.Client) string {
	user, err := api.User(ctx)
	if err != nil || user == "" {
		user = "YOUR-USER-NAME"
	}
	subject := fmt.Sprintf("{kind: User, name: %q}", user)
	if account, ok := strings.CutPrefix(user, "system:serviceaccount:"); ok {
		namespace, name, _ := strings.Cut(account, ":")
		subject = fmt.Sprintf("{kind: ServiceAccount, name: %q, namespace: %q}", name, namespace)
	}
	place := api.Place
	if isShared(place.Namespace) {
		place.Namespace = "nestbox"
	}
	// A line break in the context's name would end the comment.
	return fmt.Sprintf(setUpManifest, place.Namespace, subject, strings.Join(strings.Fields(place.Address()), " "))
}

// isShared reports a namespace that is sure to hold other work.
func isShared(namespace string) bool {
	return namespace == "default" || strings.HasPrefix(namespace, "kube-")
}

package podspec

import (
	"encoding/json"
	"strings"
	"testing"
)

func manifest(t *testing.T, patches ...string) string {
	t.Helper()
	template, err := New(patches)
	if err != nil {
		t.Fatal(err)
	}
	text, err := template.Manifest(Identity{Name: "pod", Run: "run", Owner: "me", Arch: "arm64"})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestPatchesMergeIntoThePod(t *testing.T) {
	image, _ := Image(`odd"name`)
	pool, _ := NodeSelector("pool=a=b")
	one, _ := PullSecret("one")
	two, _ := PullSecret("two")
	limits, _ := Resources(`{"limits":{"memory":"1Gi"}}`)
	got := manifest(t, image, pool, one, two, one, limits, HostUsers(false), Privileged(false),
		`{"spec":{"affinity":null,"activeDeadlineSeconds":9007199254740993,`+
			`"volumes":[{"name":"docker","emptyDir":{"sizeLimit":"9Gi"}}],`+
			`"containers":[{"name":"worker","args":["--registry-mirror=https://Host"]}]}}`)
	for _, want := range []string{
		`"image":"odd\"name"`, `{"kubernetes.io/arch":"arm64","kubernetes.io/os":"linux","pool":"a=b"}`,
		`"imagePullSecrets":[{"name":"one"},{"name":"two"}]`, `"resources":{"limits":{"memory":"1Gi"}}`,
		`"hostUsers":false`, `"privileged":false`, `"automountServiceAccountToken":false`, `:9007199254740993`,
		`"volumes":[{"emptyDir":{"sizeLimit":"9Gi"},"name":"docker"},{"emptyDir":{},"name":"nestbox"}]`,
		`"nestbox.owner":"me","nestbox.run":"run"`, `"karpenter.sh/do-not-disrupt":"true"`,
	} {
		if !strings.Contains(got, want) {
			t.Errorf("no %s in %s", want, got)
		}
	}
	if strings.Contains(got, "affinity") || !strings.Contains(manifest(t), `"requests":{"cpu":"1"`) {
		t.Errorf("null has not removed a field, or the default pod has no requests: %s", got)
	}
}

func TestNoPatchBreaksAPromise(t *testing.T) {
	worker := func(fields string) string { return `{"spec":{"containers":[{"name":"worker",` + fields + `}]}}` }
	for patch, want := range map[string]string{
		`{"spec":{"automountServiceAccountToken":true}}`:                                           "token",
		`{"spec":{"automountServiceAccountToken":null}}`:                                           "token",
		`{"spec":{"volumes":[{"name":"t","projected":{"sources":[{"serviceAccountToken":{}}]}}]}}`: "token",

		`{"spec":null}`:                                "token",
		`{"spec":{"hostNetwork":true}}`:                "namespaces",
		`{"spec":{"hostPID":true}}`:                    "namespaces",
		`{"spec":{"hostPID":"yes"}}`:                   "cannot be a string",
		`{"spec":{"restartPolicy":"Always"}}`:          "restart",
		`{"spec":{"containers":[{"name":"dind"}]}}`:    "one container",
		`{"spec":{"containers":[{"image":"other"}]}}`:  "one container",
		`{"spec":{"volumes":null}}`:                    "emptyDir",
		`{"metadata":{"labels":{"nestbox.run":"x"}}}`:  "labels",
		`{"metadata":{"finalizers":["keep"]}}`:         "finalizer",
		`{"kind":"Deployment"}`:                        "Pod",
		`[{"op":"add"}]`:                               "part of a pod",
		worker(`"command":["dockerd"]`):                "command",
		worker(`"ports":[{"containerPort":2375}]`):     "port",
		worker(`"args":["-H","tcp://localhost:2375"]`): "port",
		worker(`"args":["-DHtcp://localhost:2375"]`):   "port",
		worker(`"args":["--host=tcp://localhost:1"]`):  "port",
		worker(`"args":["$(FLAG)"]`):                   "port",
	} {
		if _, err := Patch(patch); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", patch, err, want)
		}
	}
}

func TestKubernetesLeavesTheScriptAsItIs(t *testing.T) {
	var p pod
	if err := json.Unmarshal([]byte(manifest(t)), &p); err != nil {
		t.Fatal(err)
	}
	if text := p.Spec.Containers[0].Command[2]; strings.Contains(text, "$$") || !strings.Contains(text, Dir) {
		t.Errorf("the script has $$, which Kubernetes rewrites, or works outside %s", Dir)
	}
}

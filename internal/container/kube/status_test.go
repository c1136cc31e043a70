package kube

import (
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/container/kube/apiserver"
	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

func parse[T any](t *testing.T, text string) T {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
	return value
}

const (
	deleted = `"deletionTimestamp": "2026-01-01T00:00:00Z"`
	running = `"containerStatuses": [{"name": "worker", "state": {"running": {}}}]`
	ended   = `"containerStatuses": [{"name": "worker", "state": {"terminated": {"reason": "%s"}}}]`
	evicted = `"conditions": [{"type": "DisruptionTarget", "status": "True", "message": "Eviction API: evicting"}]`
	unready = `"conditions": [{"type": "Ready", "status": "False"}]`
)

func podWith(t *testing.T, metadata, status string) *apiserver.Pod {
	return parse[*apiserver.Pod](t,
		fmt.Sprintf(`{"metadata": {%s}, "spec": {"nodeName": "n1"}, "status": {%s}}`, metadata, status))
}

func TestFate(t *testing.T) {
	for _, c := range []struct{ metadata, status, want string }{
		{"", running, "<nil>"},
		{"", running + "," + evicted, "<nil>"},
		{"", running + "," + unready, "<nil>"},
		{deleted, running, "it was deleted"},
		{deleted, fmt.Sprintf(ended, "Completed"), "it was deleted"},
		{deleted, running + "," + evicted, "it was evicted (Eviction API: evicting)"},
		{deleted, running + "," + unready, "its node n1 was lost"},
		{"", `"phase": "Failed", "reason": "Evicted", "message": "Low on\nspace. "`, "it was evicted (Low on space)"},
		{"", `"phase": "Failed", "reason": "OutOfcpu"`, "its node n1 ended it (OutOfcpu)"},
		{"", fmt.Sprintf(ended, "OOMKilled"), "it ran out of memory"},
	} {
		if got := fmt.Sprint(fate(&sighting{pod: podWith(t, c.metadata, c.status)})); !strings.HasPrefix(got, c.want) {
			t.Errorf("%s %s: got %q, want %q", c.metadata, c.status, got, c.want)
		}
	}
}

func TestAnEngineThatDoesNotStartIsBlamedOnItsCause(t *testing.T) {
	for _, c := range []struct {
		reason, log, want string
		final             bool
	}{
		{"Error", "worker: line 27: dockerd: not found", "image needs", true},
		{"StartError", `exec: "/bin/sh": stat /bin/sh: no such file or directory`, "image needs", true},
		{"Error", "failed to mount overlay: Operation not permitted", "must be privileged", true},
		{"Error", "failed to start containerd: timeout waiting for containerd to start", "too busy", false},
		{"Error", `failed to dial "containerd.sock": context deadline exceeded`, "too busy", false},
		{"Error", "unknown flag: --mirror", "check the node n1 and the settings", true},
		{"StartError", "failed to set MOUNT_ATTR_IDMAP: invalid argument", "check the node n1 and the settings", true},
	} {
		err := whyEnded(&apiserver.State{Reason: c.reason, Message: "its Docker engine did not start: " + c.log}, "n1")
		if _, final := errors.AsType[hopeless](err); final != c.final || !strings.Contains(err.Error(), c.want) ||
			!strings.Contains(err.Error(), c.log) {
			t.Errorf("%s: got %v, final: %t", c.log, err, final)
		}
	}
}

func TestWhichWarningsAreObstacles(t *testing.T) {
	const sandbox = "FailedCreatePodSandBox"
	for _, c := range []struct {
		reason, message, want string
		mayPass               bool
	}{
		{"Failed", `Failed to pull image "a/b:1": not found`, "n1 cannot pull the image a/b:1 (not found)", false},
		{"Failed", `Failed to pull image "a/b:1": pull QPS exceeded`, "cannot pull", true},
		{sandbox, "runtime does not support user namespaces", "remove kubernetes.host_users", false},
		{sandbox, `no runtime for "kata" is configured`, "change kubernetes.runtime_class", false},
		{sandbox, "failed to assign an IP address to container", "<nil>", false},
		{"FailedScheduling", "0/2 nodes are available", "<nil>", false},
	} {
		warnings := []apiserver.Warning{{Reason: c.reason, Message: c.message}, {Message: "Error: ErrImagePull"}}
		mayPass, err := obstacle(podWith(t, "", ""), warnings)
		if mayPass != c.mayPass || !strings.Contains(fmt.Sprint(err), c.want) {
			t.Errorf("%s: got %t, %v", c.message, mayPass, err)
		}
	}
}

func TestWhichFailuresOfAFirstExecAreWaitedFor(t *testing.T) {
	for _, c := range []struct {
		err      error
		patience time.Duration
		final    bool
	}{
		{&apiserver.Refusal{Code: 500, Message: "remote error: tls: internal error"}, newNode, false},
		{&apiserver.Refusal{Code: 404, Message: "pod does not exist"}, newNode, false},
		{&apiserver.Refusal{Code: 429, Message: "too many requests"}, forever, false},
		{&apiserver.Refusal{Code: 400, Message: "Upgrade request required"}, firstExec, true},
		{processError("tar: not found"), firstExec, true},
		{errors.New("connection reset"), forever, false},
		{errOtherArch, 0, false},
	} {
		patience, err := explainExec(c.err, "n1")
		if _, final := errors.AsType[hopeless](err); patience != c.patience || final != c.final {
			t.Errorf("%v: got %v, %v", c.err, patience, err)
		}
	}
}

func TestOnlyAPodThatCanServeNoRunIsAbandoned(t *testing.T) {
	const created = `"creationTimestamp": "2026-01-01T00:00:00Z"`
	then := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	for _, c := range []struct {
		metadata, phase string
		now             time.Time
		want            bool
	}{
		{created, "Running", then.AddDate(0, 0, 6), false},
		{created, "Pending", then.Add(maxPending + time.Minute), false},
		{created, "Pending", time.Time{}, false},
		{created, "Pending", then.Add(2 * maxPending), true},
		{created, "Succeeded", then, true},
		{deleted, "Running", then.Add(time.Second), false},
		{deleted, "Running", then.Add(time.Hour), true},
	} {
		if got := abandoned(podWith(t, c.metadata, `"phase": "`+c.phase+`"`), c.now); got != c.want {
			t.Errorf("%+v: got %t", c, got)
		}
	}
}

func TestAnOwnerIsDeadOnlyOnceItsLockIsFree(t *testing.T) {
	t.Setenv("XDG_CACHE_HOME", t.TempDir())
	o, err := newOwner(apiserver.Place{Context: "dev", Namespace: "ns"})
	if found, known := localOwners()[o.id]; err != nil || !known || found.dead {
		t.Fatalf("a live owner is %+v, %v", found, err)
	}
	o.release(false)
	if got := fmt.Sprint(Unswept()); got != "[kubernetes://dev/ns]" {
		t.Errorf("got %s", got)
	}
	o.release(true)
	if len(Unswept()) > 0 {
		t.Error("the record has stayed")
	}
}

func TestWhichRefusalsAreWaitedFor(t *testing.T) {
	for _, c := range []struct {
		code     int
		message  string
		patience time.Duration
		want     string
	}{
		{403, `pods "p" is forbidden: exceeded quota: q, used: pods=1`, forever, "the quota is reached (q, used"},
		{403, `pods "p" is forbidden: failed quota: q: must specify limits.cpu`, 0, "kubernetes.resources"},
		{403, `pods "p" is forbidden: violates PodSecurity "baseline:latest"`, 0, "must be privileged"},
		{400, `admission webhook "x" denied the request`, 0, "admission refuses"},
		{400, `strict decoding error: unknown field "spec.tolerance"`, 0, "spec.tolerance"},
		{404, `namespaces "ns" not found`, 0, "no namespace"},
		{503, "shutting down", outage, "cannot create a pod now"},
	} {
		patience, err := explainCreate(new(apiserver.Client), &apiserver.Refusal{Code: c.code, Message: c.message})
		if patience != c.patience || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got %v, %v", c.message, patience, err)
		}
	}
}

func TestAdmissionMayTakeNoProtectionAway(t *testing.T) {
	own := parse[podspec.Spec](t, `{"hostUsers": false}`)
	token := parse[podspec.Spec](t,
		`{"volumes": [{"name": "iam", "projected": {"sources": [{"serviceAccountToken": {}}]}}]}`)
	if err := errors.Join(checkAdmitted(own, own), checkAdmitted(podspec.Spec{}, own)); err != nil {
		t.Error(err)
	}
	if checkAdmitted(own, podspec.Spec{}) == nil || checkAdmitted(podspec.Spec{}, token) == nil {
		t.Error("a pod without its user namespace, or with a token, is accepted")
	}
}

func TestSizeAndRoom(t *testing.T) {
	spec := parse[podspec.Spec](t, `{"containers": [{"name": "worker", "resources": {
		"requests": {"cpu": "100m", "memory": "1Gi"}, "limits": {"memory": "4Gi"}}}]}`)
	if cpus, memory := sizeOf(spec); cpus != 1 || memory != 4<<30 {
		t.Errorf("the size is %d and %d", cpus, memory)
	}
	quotas := parse[[]apiserver.Quota](t, `[
		{"metadata": {"name": "q"}, "status": {
			"hard": {"pods": "9", "cpu": "1", "limits.memory": "64Gi", "secrets": "0"}, "used": {"cpu": "700m"}}},
		{"spec": {"scopes": ["BestEffort"]}, "status": {"hard": {"pods": "0"}}}]`)
	if room, limit := roomIn(quotas, spec); room != 3 || limit != "the quota q (cpu: 1)" {
		t.Errorf("got %d, by %s", room, limit)
	}
}

func TestTheFirstWorkerSetsTheArchitecture(t *testing.T) {
	r := newRelays("")
	_, err := r.bundle("s390x")
	if _, final := errors.AsType[hopeless](err); !final || !strings.Contains(err.Error(), "GOARCH=s390x go build") {
		t.Errorf("without a build for the node: %v", err)
	}
	if _, err := r.bundle("aarch64"); !errors.Is(err, errOtherArch) || r.arch() != "s390x" {
		t.Errorf("a second architecture: %v", err)
	}
}

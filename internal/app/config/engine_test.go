package config

import (
	"reflect"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/container/kube/podspec"
)

const clusterSettings = `sandbox: {engine: "kubernetes://arn:aws:eks:cluster/prod/jobs", workers: 20}
kubernetes:
  image: mirror/dind:1
  resources:
    limits: {cpu: 4, memory: 8Gi}
  node_selector: {spot: true, version: 1.10}
  tolerations:
    - {key: spot, operator: Exists}
  pull_secrets: [registry]
  runtime_class: kata
  host_users: no
  privileged: false
  pod_patch:
    spec: {priorityClassName: batch}
`

func TestClusterSettingsMakeTheWorkersPod(t *testing.T) {
	m := newMachine(t)
	m.write(m.userFile, clusterSettings)
	m.setenv("NESTBOX_KUBERNETES_RUNTIME_CLASS=sysbox NESTBOX_IMAGE=not-the-workers")
	engine := m.load(Input{Flags: Flags{"workers": {"3"}}}).Engine
	template, err := podspec.New(engine.PodPatches)
	m.check(err)
	pod, err := template.Manifest(podspec.Identity{})
	m.check(err)
	m.contains(string(pod), `"image":"mirror/dind:1"`, `"resources":{"limits":{"cpu":4,"memory":"8Gi"}}`,
		`"spot":"true","version":"1.10"`, `"tolerations":[{"key":"spot","operator":"Exists"}]`,
		`"imagePullSecrets":[{"name":"registry"}]`, `"runtimeClassName":"sysbox"`, `"hostUsers":false`,
		`"privileged":false`, `"priorityClassName":"batch"`)
	if !engine.IsCluster() || engine.Workers != 3 {
		t.Errorf("got %+v", engine)
	}
}

func TestNoWorkspaceChoosesTheEngineOrTheWorkersPod(t *testing.T) {
	m := newMachine(t)
	m.write(workspaceFile, strings.Replace(clusterSettings, "sandbox: {", "sandbox: {repeat_lost: true, ", 1))
	c := m.load(Input{Trust: true, Runs: true})
	if !reflect.ValueOf(c.Engine).IsZero() {
		t.Errorf("got %+v", c.Engine)
	}
	for _, s := range engineSettings() {
		refusal := s.Key + " never comes from a workspace"
		m.contains(strings.Join(c.Warnings, "\n"), refusal)
		m.contains(m.refusal(Input{File: workspaceFile}), refusal)
	}
}

func TestWrongClusterSettings(t *testing.T) {
	m := newMachine(t)
	for file, want := range map[string]string{
		"sandbox: {engine: k8s}":                                "write docker, kubernetes,",
		"sandbox: {workers: 0}":                                 "from 1 to 1000",
		"kubernetes: {resources: {cpu: 2}}":                     "write requests and limits",
		"kubernetes: {tolerations: spot}":                       "write a list",
		"kubernetes: {pod_patch: {spec: {hostNetwork: true}}}":  "take that out of the pod patch",
		"kubernetes: {pod_patch: {spec: {a: 1, a: 2}}}":         "each key once",
		"kubernetes: {pod_patch: patch.yaml}":                   "write a part of a pod",
		"kubernetes: {nodeSelector: {kubernetes.io/os: linux}}": "did you mean node_selector",
	} {
		m.write(m.userFile, file)
		m.contains(m.refusal(Input{}), "config.yaml:1", want)
	}
	m.write(m.userFile, "")
	m.contains(m.refusal(Input{Flags: Flags{"workers": {"2"}}}), "add --engine kubernetes")
}

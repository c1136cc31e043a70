package apiserver

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/nestbox/nestbox/internal/base/hostpath"
)

// exposure lists the host's paths that containers get. A credential there would enter them, and a kubeconfig or a
// plugin there would let a command choose what runs on the host.
type exposure []string

func (e exposure) refuse(what, path string) error {
	if path != "" && hostpath.Inside(path, e...) {
		return fmt.Errorf("%s %s is in the workspace or a mount, within reach of commands; move it elsewhere",
			what, path)
	}
	return nil
}

// guard refuses credentials that are exposed, and changes config so that its plugin runs nothing that is.
func (e exposure) guard(config *rest.Config) error {
	for _, path := range []string{config.KeyFile, config.CertFile, config.CAFile, config.BearerTokenFile} {
		if err := e.refuse("the cluster's credential", path); err != nil {
			return err
		}
	}
	if config.ExecProvider == nil {
		return nil
	}
	plugin := config.ExecProvider.DeepCopy()
	program, err := e.findPlugin(plugin)
	if err != nil {
		return err
	}
	words := slices.Clone(plugin.Args)
	for _, variable := range plugin.Env {
		words = append(words, variable.Value)
	}
	for _, word := range words {
		for _, path := range append(strings.FieldsFunc(word, isSeparator), word) {
			if filepath.IsAbs(path) && hostpath.Inside(path, e...) {
				return e.refuse("the credential plugin's file", path)
			}
		}
	}
	// Interpreters and version managers look for code and settings in the working directory, which is the workspace.
	plugin.Command = "/bin/sh"
	plugin.Args = slices.Concat([]string{"-c", `cd / && exec "$@"`, "sh", program}, plugin.Args)
	plugin.Env = append(e.safeVariables(), plugin.Env...)
	config.ExecProvider = plugin
	return nil
}

func isSeparator(r rune) bool { return strings.ContainsRune(" \t\n=:;'\"", r) }

func (e exposure) findPlugin(plugin *clientcmdapi.ExecConfig) (string, error) {
	candidates := []string{plugin.Command}
	if !strings.Contains(plugin.Command, "/") {
		candidates = nil
		for _, dir := range filepath.SplitList(hostpath.Outside(e...)) {
			candidates = append(candidates, filepath.Join(dir, plugin.Command))
		}
	}
	for _, candidate := range candidates {
		if _, err := exec.LookPath(candidate); err == nil && filepath.IsAbs(candidate) {
			return candidate, e.refuse("the credential plugin", candidate)
		}
	}
	return "", fmt.Errorf("cannot find the kubeconfig's credential plugin %s outside the workspace; %s", plugin.Command,
		strings.TrimSpace("install it\n"+plugin.InstallHint))
}

// safeVariables overrides those of this process that name an exposed path, such as an active virtual environment's.
func (e exposure) safeVariables() []clientcmdapi.ExecEnvVar {
	safe := []clientcmdapi.ExecEnvVar{{Name: "PATH", Value: hostpath.Outside(e...)}}
	for _, entry := range os.Environ() {
		name, value, _ := strings.Cut(entry, "=")
		exposed := func(path string) bool { return filepath.IsAbs(path) && hostpath.Inside(path, e...) }
		if name == "PATH" || !slices.ContainsFunc(append(strings.FieldsFunc(value, isSeparator), value), exposed) {
			continue
		}
		kept := slices.DeleteFunc(filepath.SplitList(value), func(path string) bool {
			return !filepath.IsAbs(path) || exposed(path)
		})
		safe = append(safe, clientcmdapi.ExecEnvVar{Name: name, Value: strings.Join(kept, ":")})
	}
	return safe
}

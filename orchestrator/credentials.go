package orchestrator

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/policy/egress"
	"github.com/nestbox/nestbox/internal/policy/egress/inject"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// Credential is a secret that commands can use but never get. Their environment variable Name holds a placeholder,
// and the proxy puts the value in its place in the headers of requests to Hosts. Network must still allow those.
type Credential struct {
	Name string
	// Hosts are separated by commas. Each is HOST[:PORT], or a preset such as "github".
	Hosts string
	Value string
	// Command prints the value, if Value is empty. sh runs it on this machine, outside any sandbox: at the start, and
	// again when the value may have expired.
	Command string
}

// bindings returns one NAME@HOST for each host of each credential.
func (s Secrets) bindings() (texts []string, err error) {
	for _, c := range s.Credentials {
		binding, err := egress.ParseBinding(c.Name + "@" + c.Hosts)
		if err != nil {
			return nil, fmt.Errorf("a credential is not valid: %w", err)
		}
		texts = append(texts, binding.Each()...)
	}
	return texts, nil
}

// readCredentials returns the options with the values of their credentials, which are then redacted too.
func (o Options) readCredentials(ctx context.Context) (Options, error) {
	if _, err := o.Secrets.bindings(); err != nil {
		return o, err
	}
	var sources []inject.Source
	for _, c := range o.Secrets.Credentials {
		source := inject.Source{Name: c.Name, Value: c.Value, Command: c.Command}
		switch i := slices.IndexFunc(sources, func(s inject.Source) bool { return s.Name == c.Name }); {
		case i < 0:
			sources = append(sources, source)
		case sources[i] != source:
			return o, fmt.Errorf("the credential %s is given two values; give each a name of its own", c.Name)
		}
	}
	if o.vault == nil {
		var err error
		if o.vault, err = inject.Open(ctx, sources, o.writableDirs()...); err != nil {
			return o, err
		}
	}
	return o, o.checkCredentialsStayOut()
}

// writableDirs returns what commands can write on this machine, as far as that is known before the plan.
func (o Options) writableDirs() (dirs []string) {
	if root, _, err := locate.Locate(o.Workspace); err == nil {
		dirs = append(dirs, root)
	}
	for _, m := range o.Mounts {
		if !m.ReadOnly {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}

func (o Options) checkCredentialsStayOut() error {
	for _, entry := range o.Env {
		name, value, _ := strings.Cut(entry, "=")
		if o.vault.Placeholder(name) != "" {
			return fmt.Errorf("%s is a credential, so commands get a placeholder in it; "+
				"do not give it to --env or --secret too", name)
		}
		isInValue := func(secret string) bool { return strings.Contains(value, secret) }
		if slices.ContainsFunc(o.credentialValues(), isInValue) {
			return fmt.Errorf("the variable %s holds the value of a credential, which never enters a container; "+
				"give it to --credential too, in place of --env or --secret", name)
		}
	}
	return nil
}

func (o Options) credentialValues() []string {
	if o.vault == nil {
		return nil
	}
	return o.vault.Values()
}

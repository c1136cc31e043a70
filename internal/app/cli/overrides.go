package cli

import (
	"slices"

	"github.com/nestbox/nestbox/internal/app/config"
	"github.com/nestbox/nestbox/orchestrator"
)

// overrides lets the flags that the user has typed win over the policy of a resumed run. No file or variable does.
func overrides(cfg *config.Config) orchestrator.Overrides {
	typed := cfg.Typed()
	given := orchestrator.Options{Env: slices.Concat(typed.Env, typed.Secrets)}
	if typed.ShareGoModules {
		// The run's own options report a failure.
		_ = shareGoModules(&given)
	}
	o := orchestrator.Overrides{
		ReadOnly: typed.Has("read-only"), Review: typed.Has("review"), NoUndo: typed.Has("no-undo"),
		Open: typed.Has("network"), Approve: typed.Has("approve"), MaxRisk: typed.Has("max-risk"),
		FullOutput: typed.Has("full-output"), ShareTools: typed.Has("share-tools"),
		Allow: typed.Network.Allow, Publish: typed.Network.Publish, Unmask: typed.Unmask, Env: given.Env,
		SetupAllow: typed.Setup.Allow,
	}
	for _, m := range typed.Mounts {
		if m.Writable {
			m.Source += ":rw"
		}
		o.Mounts = append(o.Mounts, m.Source)
	}
	for _, m := range given.Mounts {
		o.Mounts = append(o.Mounts, m.Source)
	}
	for _, credential := range typed.Bound {
		o.Credentials = append(o.Credentials, credential.Name+"@"+credential.Hosts)
	}
	return o
}

package container

import (
	"cmp"
	"slices"

	"github.com/nestbox/nestbox/internal/container/protocol"
)

const cacheDir = Home + "/.cache"

// toolEnv points the usual tools at places that they can write, and their caches at the directory that can outlast
// a run. It overrides the image, whose own places are read-only.
var toolEnv = []protocol.Raw{
	"HOME=" + Home,
	"TMPDIR=/tmp",
	"XDG_CACHE_HOME=" + cacheDir,
	"GOPATH=" + Home + "/go",
	"GOCACHE=" + cacheDir + "/go-build",
	"GOMODCACHE=" + cacheDir + "/go-mod",
	"CARGO_HOME=" + cacheDir + "/cargo",
	"npm_config_cache=" + cacheDir + "/npm",
	"npm_config_update_notifier=false",
	"YARN_CACHE_FOLDER=" + cacheDir + "/yarn",
	"PIP_CACHE_DIR=" + cacheDir + "/pip",
	"PIP_DISABLE_PIP_VERSION_CHECK=1",
	"GRADLE_USER_HOME=" + cacheDir + "/gradle",
	"MAVEN_OPTS=-Dmaven.repo.local=" + cacheDir + "/maven",
}

// unattendedEnv keeps programs from waiting for a person.
var unattendedEnv = []protocol.Raw{
	"TERM=dumb", "PAGER=cat", "GIT_PAGER=cat", "MANPAGER=cat", "EDITOR=true", "VISUAL=true", "GIT_EDITOR=true",
	"GIT_TERMINAL_PROMPT=0", "DEBIAN_FRONTEND=noninteractive", "PIP_NO_INPUT=1",
	// Otherwise Python's stdout comes after its stderr, and is lost on a time-out.
	"PYTHONUNBUFFERED=1",
}

// environment returns the environment variables of a fresh command in a container that sent hello.
func (p *Pool) environment(hello protocol.Hello, spec Spec) protocol.Variables {
	if p.asBuilt {
		env := protocol.Variables{}
		env.Apply(slices.Concat(hello.Env, protocol.Convert[protocol.Raw](spec.Env)))
		return env
	}
	env := protocol.Variables{"LANG": "C.UTF-8"}
	env.Apply(hello.Env)
	env.Apply(protocol.Convert[protocol.Raw](p.imageEnv))
	env["PATH"] = cmp.Or(env["PATH"], "/usr/local/bin:/usr/bin:/bin")
	p.applyExported(env)
	if p.building {
		env.Apply(buildEnv)
		env["PATH"] += ":/usr/local/sbin:/usr/local/bin:/usr/sbin:/sbin"
	} else {
		env.Apply(toolEnv)
		allowInstalls(env)
	}
	if p.info.UID == 0 && !p.building {
		// tar would take itself for root, and fail to give files away.
		env["TAR_OPTIONS"] = "--no-same-owner"
	}
	if spec.Terminal == nil {
		env.Apply(unattendedEnv)
	} else {
		env["TERM"] = "xterm-256color"
	}
	env["USER"], env["LOGNAME"], env["SHELL"] = p.info.User, p.info.User, hello.Shell
	env.Apply(protocol.Convert[protocol.Raw](spec.Env))
	env["PATH"] = protocol.BinDir + ":" + env["PATH"]
	return env
}

package run

import (
	"context"
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/container/protocol"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
	"github.com/nestbox/nestbox/internal/workspace/locate"
)

// answerService answers one `svc` command that runs in the starter's container.
func (e *Executor) answerService(
	ctx context.Context, starter *execution, request *container.Request, asked rpc.Service,
) rpc.Answer {
	if err := rpc.CheckService(asked); err != nil {
		return usageAnswer(err.Error())
	}
	if asked.Verb == rpc.ServiceStop && starter.denied() {
		return rpc.Answer{Code: codeFailed, Error: "a command that is rated low cannot stop a service"}
	}
	if asked.Verb == rpc.ServiceStart && len(asked.Argv) == 0 && starter.denied() {
		return rpc.Answer{Code: codeFailed, Error: "a command that is rated low cannot start a service from an image"}
	}
	if dir := string(asked.Dir); len(asked.Argv) > 0 && starter.hasOwnScratch(dir) {
		// It would start in the workspace instead, and a file server would show that.
		return rpc.Answer{Code: codeFailed, Error: "under exec a service has a /tmp and a $HOME of its own, " +
			"so it cannot start in " + dir + "; use a directory of the workspace"}
	}
	argv := protocol.Convert[string](asked.Argv)
	a := starter.agent.forService(starter.decision.rights, shellOf(request, asked.Dir, asked.Env), request)
	return a.Services.Answer(ctx, asked, request.Link, service.Launch{
		Command: quoteArgv(argv),
		Run: func(ctx context.Context, one *service.Service, started func(container.Link)) string {
			return e.Redactor.String(e.runService(ctx, a, Command{
				Origin: starter.Origin, Intent: a.Task, Ports: starter.Ports, service: one, starter: &starter.decision,
				advisor: starter.advisor,
				Spec:    container.Spec{Argv: argv, Script: one.Command, Env: starter.Spec.Env, Stdout: &one.Log},
			}, started))
		},
	})
}

// hasOwnScratch reports whether dir lies in a /tmp or a $HOME that no other container shares.
func (x *execution) hasOwnScratch(dir string) bool {
	return x.Origin.treatment().foreground && !locate.Within(dir, x.agent.Workspace.Host.Location.Root) &&
		(locate.Within(dir, "/tmp") || locate.Within(dir, container.Home))
}

// runService returns how the service ended. It stops the service when a secret file appears, since the mounts of a
// running container cannot change.
func (e *Executor) runService(ctx context.Context, a *Agent, c Command, started func(container.Link)) string {
	awaitNewSecret := a.Workspace.Host.Masks.Watch()
	c.Spec.Started = func(ctx context.Context, link container.Link) {
		started(link)
		if err := awaitNewSecret(ctx); err != nil {
			c.service.Stop(err)
		}
	}
	outcome, err := e.Run(ctx, a, c)
	return endingOf(outcome, err, c.advisor)
}

// endingOf says how a service ended, in words that follow its name.
func endingOf(outcome Outcome, err error, advisor *advisor) string {
	switch {
	case outcome.Refused != "":
		return "was refused: " + outcome.Refused
	case err != nil:
		return err.Error()
	}
	notes := advisor.tell(outcome.obstacles()...)
	return strings.Join(append([]string{fmt.Sprintf("ended with code %d", outcome.ExitCode)}, notes...), "; ")
}

package run

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/prompt"
	"github.com/nestbox/nestbox/internal/run/rpc"
	"github.com/nestbox/nestbox/internal/run/service"
)

// lastWords is how many lines of its log the user gets when a listed service ends by itself.
const lastWords = 10

// listedInstance is one instance of a service that the user has listed.
type listedInstance struct {
	*service.Image
	// recordedName tells it, in the journal, from the other instances of its agent.
	recordedName string
}

// StartListed gives an agent that is not yet at work its own instances of services that the user has listed, and waits
// until they are ready. The caller must call stop, also after an error.
func (e *Executor) StartListed(ctx context.Context, a *Agent, images []*service.Image) (stop func(), err error) {
	return e.startListed(ctx, a, images, "")
}

// startListed adds suffix to the services' names in the journal, for an agent that has instances already.
func (e *Executor) startListed(
	ctx context.Context, a *Agent, images []*service.Image, suffix string,
) (stop func(), err error) {
	owner := a.forService(a.Rights, container.State{}, nil)
	return a.Services.StartListed(ctx, images, func(image *service.Image, peers *service.Set) service.Launch {
		// It reaches the other listed services, and none of the agent's own, which other agents could then reach too.
		runner := owner.forService(owner.Rights, container.State{Dir: image.Dir}, nil)
		runner.Services = peers
		command := Command{Origin: FromSettings, listed: &listedInstance{image, image.Name + suffix}}
		command.Spec = container.Spec{Script: quoteArgv(image.Argv)}
		return service.Launch{
			Command: command.Spec.Script,
			Run: func(ctx context.Context, one *service.Service, started func(container.Link)) string {
				command.service, command.Spec.Stdout = one, &one.Log
				command.Spec.Started = func(_ context.Context, link container.Link) { started(link) }
				outcome, err := e.Run(ctx, runner, command)
				ending := e.Redactor.String(endingOf(outcome, err, nil))
				// The user hears of a worker's failure, and of the restart that follows.
				if ctx.Err() == nil && one.WasReady() && !errors.Is(err, container.ErrWorker) {
					e.Log.Notice(a.ID, fmt.Sprintf("the service %s %s. Its output ends:\n%s",
						one.Name, ending, one.Log.Tail(lastWords)))
				}
				return ending
			},
		}
	})
}

// describeListed returns what the system prompt says of the services that an agent reaches.
func describeListed(a *Agent, redactor *redact.Redactor) (services []prompt.Service) {
	for _, image := range a.Services.Listed() {
		described := prompt.Service{
			Name: image.Name, Image: image.Image, Address: image.Address(),
			PerCopy: image.PerCopy, OnDemand: image.OnDemand,
		}
		for _, entry := range image.Env {
			described.Env = append(described.Env, redactor.String(entry))
		}
		services = append(services, described)
	}
	return services
}

// listedSpec is buildSpec for a listed service. Agents with any rights share it, so it gets no mount, no variable of
// the run and no proxy.
func listedSpec(x *execution) container.Spec {
	spec, peers := x.Spec, x.agent.Services
	spec.Argv, spec.Dir, spec.Env = x.listed.ContainerArgv(), x.listed.Dir, x.listed.Env
	spec.State, spec.Ports = x.agent.Shell, peers.Ports(x.service)
	spec.Serve = Grant{
		Service: func(ctx context.Context, _ *container.Request, asked rpc.Service) rpc.Answer {
			return x.service.AnswerProbe(ctx, asked)
		},
		Forward: func(ctx context.Context, port uint16, conn net.Conn) { peers.Connect(ctx, port, conn) },
	}.server()
	return spec
}

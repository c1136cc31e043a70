package service

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/run/rpc"
)

// failureLines is how much of its log the error of a listed service shows.
const failureLines = 30

// Launcher says how to start a listed service, which can reach those of peers.
type Launcher func(image *Image, peers *Set) Launch

// StartListed gives the agent instances of the images, which its subagents reach too, and returns when those that are
// not on demand are ready. They start in their order, so one can need an earlier one. They hide the instances of the
// same name that the agent reached before. The agent may not be at work yet. The caller must call stop, also after an
// error.
func (s *Set) StartListed(ctx context.Context, images []*Image, launch Launcher) (stop func(), err error) {
	if len(images) == 0 {
		return func() {}, nil
	}
	listed := &Set{life: s.life, outer: s.outer, images: images, launch: launch, owner: s}
	s.outer = listed
	return listed.StopAll, listed.startAll(ctx)
}

// RestartListed stops the listed services that the agent reaches, and starts those anew that are not on demand.
func (s *Set) RestartListed(ctx context.Context) error {
	if s.outer == nil {
		return nil
	}
	s.outer.StopAll()
	return s.outer.startAll(ctx)
}

// AnyListedRuns reports whether one of the listed services that the agent has started is running.
func (s *Set) AnyListedRuns() bool { return s.outer != nil && len(s.outer.Running()) > 0 }

func (s *Set) startAll(ctx context.Context) error {
	for _, image := range s.images {
		if image.OnDemand {
			continue
		}
		if _, err := s.startImage(ctx, image); err != nil {
			return err
		}
	}
	return nil
}

// Listed returns the images of which the agent reaches an instance, or can start one.
func (s *Set) Listed() []*Image {
	if s == nil {
		return nil
	}
	images := slices.Clone(s.outer.Listed())
	for _, own := range s.images {
		if i := slices.IndexFunc(images, func(outer *Image) bool { return outer.Name == own.Name }); i >= 0 {
			images[i] = own
		} else {
			images = append(images, own)
		}
	}
	return images
}

// PerCopy returns those of Listed of which each private copy has an instance of its own.
func (s *Set) PerCopy() []*Image {
	return slices.DeleteFunc(s.Listed(), func(image *Image) bool { return !image.PerCopy })
}

// holderOf returns the nearest Set that has an image of that name, and the image, or nils.
func (s *Set) holderOf(name string) (*Set, *Image) {
	for ; s != nil; s = s.outer {
		if i := slices.IndexFunc(s.images, func(image *Image) bool { return image.Name == name }); i >= 0 {
			return s, s.images[i]
		}
	}
	return nil, nil
}

// startImage returns when the image's instance is ready, whoever has started it.
func (s *Set) startImage(ctx context.Context, image *Image) (*Service, error) {
	s.starting.Lock()
	one := s.find(image.Name)
	var err error
	if one == nil || one.hasEnded() {
		one, err = s.begin(&Service{Name: image.Name, ports: image.ports, image: image}, s.launch(image, s))
	}
	s.starting.Unlock()
	if err != nil {
		return nil, err
	}
	problem := one.awaitReady(ctx)
	if problem == "" {
		return one, nil
	} else if ctx.Err() != nil {
		return nil, context.Cause(ctx)
	}
	stop(one)
	log := strings.TrimSpace(one.Log.Tail(failureLines))
	text := fmt.Sprintf("the service %s (%s) %s", image.Name, image.Image, problem)
	if log == "" {
		return nil, errors.New(text + ", and printed nothing")
	}
	return nil, fmt.Errorf("%s%s. Its output ends:\n%s", text, image.hint(log), log)
}

// hint explains the failures that come from the sandbox and not from the image.
func (i *Image) hint(log string) string {
	log = strings.ToLower(log)
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(log, word) })
	}
	switch {
	case i.User != "" && has("operation not permitted", "permission denied"):
		return "; it ran as " + i.User + ", so if the image expects to start as root, leave `user` out"
	case has("operation not permitted", "no new privileges"):
		return "; a service's root can change the owners of files and become another user, but has no other " +
			"privilege, and sudo does not work. If the image can run as an ordinary user, name that one as `user`"
	case has("network is unreachable", "could not resolve", "name resolution", "bad address"):
		return "; a service from an image has no network, and reaches the services before it on localhost"
	}
	return ""
}

// answerListed serves a `svc` command about a listed service, whose instance is in holder.
func (s *Set) answerListed(
	ctx context.Context, request rpc.Service, caller container.Link, holder *Set, image *Image,
) rpc.Answer {
	one := holder.find(image.Name)
	switch {
	case request.Verb == rpc.ServiceStart:
		started, err := holder.startImage(ctx, image)
		if err != nil {
			return failure("%v", err)
		}
		s.introduce(started, false)
		for _, port := range image.LocalPorts() {
			if err := caller.Listen(port); err != nil {
				return failure("%s is running, but this command has port %d in use (%v)", image.Name, port, err)
			}
		}
		return rpc.Answer{Text: image.Name + " is running, at " + image.Address()}
	case one == nil:
		return failure("%s has not been started; run: svc start %[1]s", image.Name)
	case request.Verb == rpc.ServiceLogs:
		return rpc.Answer{Text: one.Log.String()}
	case holder.owner != s:
		return failure("%s is shared with the agent that started you, and only that one can stop it", image.Name)
	}
	stop(one)
	return rpc.Answer{}
}

// notListed answers `svc start` without a command.
func (s *Set) notListed(name string) rpc.Answer {
	var names []string
	for _, image := range s.Listed() {
		names = append(names, image.Name)
	}
	if len(names) == 0 {
		return rpc.Answer{Code: 2, Error: "there is no command to run; put it after --"}
	}
	return rpc.Answer{Code: 2, Error: fmt.Sprintf("the user has listed no service %s, only %s; "+
		"to run a command as a service, put it after --", name, strings.Join(names, ", "))}
}

func failure(format string, args ...any) rpc.Answer {
	return rpc.Answer{Code: 1, Error: fmt.Sprintf(format, args...)}
}

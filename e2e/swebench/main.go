// Command swebench runs nestbox on SWE-bench's instances and writes the predictions file that SWE-bench's harness
// grades. scripts/swebench builds and starts it.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sync/errgroup"
)

// errUsage marks a mistake that every instance would repeat.
var errUsage = errors.New("wrong usage")

func main() {
	log.SetFlags(0)
	log.SetPrefix("swebench: ")
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	err := runCommand(ctx)
	interrupted := ctx.Err() != nil
	stop()
	if err == nil {
		return
	}
	log.Print(err)
	switch {
	case interrupted:
		os.Exit(130)
	case errors.Is(err, errUsage):
		os.Exit(2)
	}
	os.Exit(1)
}

func runCommand(ctx context.Context) error {
	const synopsis = "scripts/swebench [-j NUMBER] [-only REGEXP] INSTANCES DIRECTORY [-- FLAGS OF NESTBOX RUN]"
	program := flag.String("nestbox", "nestbox", "the `PROGRAM` to run")
	parallel := flag.Int("j", 1, "work on `NUMBER` instances at once")
	only := flag.String("only", "", "run only the instances whose id matches `REGEXP`")
	flag.Usage = func() {
		fmt.Fprintln(os.Stderr, "usage:", synopsis)
		flag.PrintDefaults()
	}
	flag.Parse()
	args := flag.Args()
	if len(args) < 2 || len(args) > 2 && args[2] != "--" || *parallel < 1 {
		return fmt.Errorf("%w: write %s", errUsage, synopsis)
	}
	pattern, err := regexp.Compile(*only)
	if err != nil {
		return fmt.Errorf("%w: -only: %w", errUsage, err)
	}
	instances, err := readInstances(args[0])
	if err != nil {
		return fmt.Errorf("%w: %s: %w", errUsage, args[0], err)
	}
	instances = slices.DeleteFunc(instances, func(in instance) bool { return !pattern.MatchString(in.ID) })
	if len(instances) == 0 {
		return fmt.Errorf("%w: no instance's id matches -only", errUsage)
	}
	out, err := openResults(args[1])
	if err != nil {
		return err
	}
	defer out.lock.Close()
	s := solver{program: *program, flags: args[min(3, len(args)):], results: out}
	return s.solveAll(ctx, instances, *parallel)
}

// solveAll works on the instances that have no prediction yet, and writes the predictions file however that ends.
func (s solver) solveAll(ctx context.Context, instances []instance, parallel int) error {
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(parallel)
	// With a wrong key or an empty account, each further instance would pull gigabytes only to fail.
	const maxUnanswered = 3
	var unanswered atomic.Int32
	for _, in := range instances {
		if s.results.has(in.ID) || ctx.Err() != nil {
			continue
		}
		group.Go(func() error {
			p, err := s.solve(ctx, in)
			switch {
			case errors.Is(err, errUsage):
				return err
			case errors.Is(err, errNoReply) && unanswered.Add(1) >= maxUnanswered:
				return fmt.Errorf("stopped after %d such failures in a row: %s: %w", maxUnanswered, in.ID, err)
			case err == nil:
				unanswered.Store(0)
				log.Printf("%s: %s, a patch of %d bytes, %s", in.ID, p.Status, len(p.Patch), describe(p.Usage))
			case ctx.Err() == nil:
				log.Printf("%s: no prediction: %v", in.ID, err)
			}
			return nil
		})
	}
	if err := errors.Join(group.Wait(), s.results.gather()); err != nil {
		return err
	}
	done, used := s.results.total(instances)
	fmt.Printf("%d of %d instances have a prediction in %s; %s\n",
		done, len(instances), filepath.Join(s.results.dir, predictionsFile), describe(used))
	if done < len(instances) {
		return errors.New("repeat the command to try the others again")
	}
	return nil
}

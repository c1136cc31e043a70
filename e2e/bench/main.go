// bench measures a built nestbox from outside, beside its baselines. scripts/bench runs it, and
// docs/design/performance.md explains each figure.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// longest ends a benchmark that hangs.
const longest = 2 * time.Hour

var measures = []struct {
	name string
	take func(*bench) error
}{
	{"latency", (*bench).latency},
	{"throughput", (*bench).throughput},
	{"exec", (*bench).oneCommand},
	{"environment", (*bench).cachedEnvironment},
	{"fanout", (*bench).fanOut},
	{"gotest", (*bench).goTests},
	{"proxy", (*bench).proxy},
	{"memory", (*bench).memory},
	{"scale", (*bench).scale},
	{"large-commands", (*bench).commandsInLargeTree},
	{"large-map", (*bench).mapInLargeTree},
	{"steps", (*bench).steps},
	{"rating", (*bench).rating},
	{"thousand", (*bench).thousandSubagents},
	{"cluster", (*bench).cluster},
}

// onlyByName are the measures that take too long, or too much memory, to be taken unasked.
var onlyByName = []string{"thousand", "cluster"}

func main() {
	if err := run(); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

func run() (err error) {
	var names []string
	for _, m := range measures {
		names = append(names, m.name)
	}
	program := flag.String("nestbox", "", "the `binary` to measure")
	runtime := flag.String("runtime", "", "the `name` of nestbox's container runtime; the baselines keep the engine's")
	samples := flag.Int("samples", 40, "how often a latency is measured")
	rounds := flag.Int("rounds", 3, "how often a whole run is measured")
	flag.Usage = func() {
		fmt.Fprintf(os.Stderr, "usage: scripts/bench [-engine ENGINE] [flags] [%s]...\n", strings.Join(names, "|"))
		flag.PrintDefaults()
	}
	flag.Parse()
	unknown := slices.ContainsFunc(flag.Args(), func(arg string) bool { return !slices.Contains(names, arg) })
	if unknown || *program == "" || *samples < 1 || *rounds < 1 {
		flag.Usage()
		return errors.New("wrong usage")
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	ctx, cancel := context.WithTimeout(ctx, longest)
	defer cancel()
	b := &bench{ctx: ctx, program: *program, runtime: *runtime, samples: *samples, rounds: *rounds}
	defer func() { err = errors.Join(err, b.close()) }()
	if err := b.open(); err != nil {
		return err
	}
	for _, m := range measures {
		if !slices.Contains(flag.Args(), m.name) && (flag.NArg() > 0 || slices.Contains(onlyByName, m.name)) {
			continue
		}
		if err := m.take(b); err != nil {
			return fmt.Errorf("%s: %w", m.name, err)
		}
	}
	if b.missed > 0 {
		return fmt.Errorf("targets missed: %d", b.missed)
	}
	return nil
}

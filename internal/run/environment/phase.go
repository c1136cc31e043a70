package environment

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/container"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/policy"
	"github.com/nestbox/nestbox/internal/run"
)

const (
	// progressEvery is how often the user hears of a command that is still running.
	progressEvery = 10 * time.Second
	// A failure shows so many of the output's last lines, from so many bytes.
	tailLines, tailBytes = 30, 8 << 10
)

// phase is a list of commands that run one after the other.
type phase struct {
	// id is for the journal, and name for a person.
	id, name, flag string
	commands       []string
	// afterFailure says what a failure means for the next run.
	afterFailure string
}

func (p Plan) setup() phase {
	return phase{journal.PhaseSetup, "set-up", "--setup", p.Setup, ", so nothing was cached"}
}

func (p Plan) install() phase {
	return phase{journal.PhaseInstall, "install", "--install", p.Install, ", so the next run installs again"}
}

func (p Plan) start() phase { return phase{journal.PhaseStart, "start", "--on-start", p.Start, ""} }

// errFailed is the kind of error of a command that has not succeeded.
var errFailed = errors.New("a command of the environment failed")

// runPhase runs the commands until one fails. Each starts in the workspace's root, with what those before have
// exported. spec is what they have in common.
func (m *Maker) runPhase(
	ctx context.Context, p phase, stage run.Stage, env []string, spec container.Spec,
) ([]container.Result, error) {
	return m.runPhaseAs(ctx, m.Root.Agent, p, stage, env, spec)
}

func (m *Maker) runPhaseAs(
	ctx context.Context, as *run.Agent, p phase, stage run.Stage, env []string, spec container.Spec,
) (results []container.Result, err error) {
	stage.Phase, spec.Timeout = p.id, m.Executor.Limits.MaxTimeout
	var network *policy.Network
	if stage.OwnNetwork {
		network = &m.Network
	}
	agent := as.ForStage(env, network)
	for i, command := range p.commands {
		// A secret that has been cut short would no longer be found.
		name, shown := p.name, firstLine(m.Executor.Redactor.String(command))
		if len(p.commands) > 1 {
			name = fmt.Sprintf("%s %d of %d", p.name, i+1, len(p.commands))
		}
		// These run every time, so only a slow one is worth a line.
		if p.id != journal.PhaseStart {
			m.notice("%s: %s", name, shown)
		}
		output := &tail{}
		spec.Script, spec.Stdout = command, output
		stop := m.showProgress(name, output)
		outcome, err := m.Executor.Run(ctx, agent, run.Command{Origin: run.FromEnvironment, Spec: spec, Stage: stage})
		stop()
		if err != nil {
			return nil, err
		}
		if outcome.ExitCode != 0 || len(outcome.Hit) > 0 {
			return nil, m.failure(p, shown, outcome, output, stage.OwnNetwork)
		}
		agent.Shell.Env, results = outcome.State.Env, append(results, outcome.Result)
	}
	return results, nil
}

func (m *Maker) showProgress(name string, output *tail) (stop func()) {
	began, done := time.Now(), make(chan struct{})
	go func() {
		for {
			select {
			case <-done:
				return
			case <-time.After(progressEvery):
				latest := cmp.Or(firstLine(output.last(1)), "no output yet")
				m.notice("%s, %v: %s", name, time.Since(began).Round(time.Second), latest)
			}
		}
	}()
	return func() { done <- struct{}{} }
}

func (m *Maker) failure(p phase, command string, outcome run.Outcome, output *tail, setupHosts bool) error {
	how := fmt.Sprintf("ended with exit code %d", outcome.ExitCode)
	if len(outcome.Hit) > 0 {
		how = "ran into a limit"
	}
	lines := []string{fmt.Sprintf("the %s command `%s` %s%s", p.name, command, how, p.afterFailure)}
	if end := output.last(tailLines); end != "" {
		lines[0] += ". Its output ends:"
		lines = append(lines, "  "+strings.ReplaceAll(end, "\n", "\n  "))
	}
	text := m.Executor.Redactor.String(strings.Join(append(lines, outcome.Notes()...), "\n"))
	if setupHosts {
		text = forSetup(text)
	}
	return run.WithKind(errors.Join(errFailed, run.ErrSandbox), errors.New(text))
}

// forSetup rewords what the proxy says, which knows only the flag of the run's own hosts.
func forSetup(text string) string {
	return strings.ReplaceAll(text, "--allow-host", "--setup-allow-host")
}

func firstLine(text string) string {
	line, _, more := strings.Cut(strings.TrimSpace(text), "\n")
	if more {
		line += " …"
	}
	return truncate.Beginning(line)
}

// tail keeps the end of a command's output. It is safe for concurrent use.
type tail struct {
	mu   sync.Mutex
	data []byte
}

func (t *tail) Write(p []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.data = append(t.data, p...)
	t.data = t.data[max(0, len(t.data)-tailBytes):]
	return len(p), nil
}

// last returns the last n lines that are not blank. Of a line that was redrawn it returns the last version.
func (t *tail) last(n int) string {
	t.mu.Lock()
	defer t.mu.Unlock()
	var lines []string
	for line := range strings.Lines(strings.ToValidUTF8(string(t.data), "")) {
		line = strings.TrimRight(line, " \r\n")
		line = line[strings.LastIndexByte(line, '\r')+1:]
		if line != "" {
			lines = append(lines, line)
		}
	}
	return strings.Join(lines[max(0, len(lines)-n):], "\n")
}

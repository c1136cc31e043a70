package main

import (
	"bytes"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// The two sizes of a workspace with dependencies. A tenth of its files are tracked, and the rest is ignored.
const mediumTree, largeTree = 20_000, 200_000

// largeSteps is enough commands to share out a garbage collection, which costs as much as twenty in the large tree.
const largeSteps = 150

// withDependencies returns such a workspace, which has had its first snapshot.
func (b *bench) withDependencies(files int) (string, error) {
	dir := fmt.Sprintf("%s/dependencies-%d", b.dir, files)
	if _, err := os.Stat(dir); err == nil {
		return dir, nil
	}
	b.cached = append(b.cached, dir)
	for i := range files {
		top := "node_modules"
		if i < files/10 {
			top = "src"
		}
		path := fmt.Sprintf("%s/%s/pkg%d/lib%d/file%d.js", dir, top, i/100, i/10%10, i)
		text := bytes.Repeat(fmt.Appendf(nil, "a line of file %d\n", i), 50)
		if err := errors.Join(os.MkdirAll(filepath.Dir(path), 0o755), os.WriteFile(path, text, 0o644)); err != nil {
			return "", err
		}
	}
	err := os.WriteFile(dir+"/.gitignore", []byte("node_modules/\n"), 0o644)
	if err := errors.Join(err, b.commitAll(dir)); err != nil {
		return "", err
	}
	_, err = b.execute(dir, nil, b.program, "exec", "--", "true")
	return dir, err
}

// commandsInLargeTree compares the host's CPU time for each command in the two workspaces.
func (b *bench) commandsInLargeTree() error {
	heading("Host CPU for each command, from the second request to the last; 90% of the files are ignored")
	for _, command := range []string{"echo hi", "echo line >>src/pkg0/lib0/file0.js && echo hi"} {
		var each [2]float64
		for i, files := range []int{mediumTree, largeTree} {
			cpu, whole, err := b.cpuOfCommands(files, command)
			if err != nil {
				return err
			}
			each[i] = cpu.Seconds() * 1000 / largeSteps
			show(fmt.Sprintf("%.12s, %d files, ms", command, files), each[i])
			show("  the rest of the run, ms", (whole-cpu).Seconds()*1000)
		}
		b.atMost("ratio", each[1]/each[0], 1.5)
	}
	return nil
}

// cpuOfCommands returns the host's CPU time for largeSteps steps of a run, and for the whole run.
func (b *bench) cpuOfCommands(files int, command string) (steps, whole time.Duration, err error) {
	dir, err := b.withDependencies(files)
	if err != nil {
		return 0, 0, err
	}
	pidFile, marks := b.dir+"/pid", make(chan time.Duration, 2)
	server, err := scripted.Start(func(c scripted.Conversation) scripted.Turn {
		if c.Step > 0 && c.Results[c.Step-1] != "hi\n" {
			return scripted.Turn{Status: http.StatusBadRequest, Text: "the command gave " + c.Results[c.Step-1]}
		}
		if c.Step == 1 || c.Step == largeSteps+1 {
			cpu, err := cpuSoFar(pidFile)
			if err != nil {
				return scripted.Turn{Status: http.StatusBadRequest, Text: err.Error()}
			}
			marks <- cpu
		}
		if c.Step > largeSteps {
			return scripted.Answer("done")
		}
		return scripted.Bash(command)
	})
	if err != nil {
		return 0, 0, err
	}
	defer server.Close()
	env := []string{"NESTBOX_BASE_URL=" + server.URL(), "NESTBOX_MODEL=scripted", "NESTBOX_API_KEY=sk-bench-key"}
	out, err := b.execute(dir, env, "sh", "-c", `echo $$ >"$0"; exec "$@"`, pidFile,
		b.program, "run", "--no-stdin", "--max-steps", strconv.Itoa(largeSteps+100), "--max-tokens", "off", "work")
	if err != nil {
		return 0, 0, err
	}
	first := <-marks
	return <-marks - first, out.cpu, nil
}

// cpuSoFar returns the CPU time of a running process, with that of the programs which it has waited for.
func cpuSoFar(pidFile string) (cpu time.Duration, err error) {
	pid, err := os.ReadFile(pidFile)
	if err != nil {
		return 0, err
	}
	stat, err := os.ReadFile("/proc/" + strings.TrimSpace(string(pid)) + "/stat")
	if err != nil {
		return 0, err
	}
	// These are utime, stime, cutime and cstime, in hundredths of a second.
	for _, field := range strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))[11:15] {
		ticks, err := strconv.Atoi(field)
		if err != nil {
			return 0, err
		}
		cpu += time.Duration(ticks) * 10 * time.Millisecond
	}
	return cpu, nil
}

// mapInLargeTree times a map until both of its tasks have started, in turns with a plain copy of the workspace.
func (b *bench) mapInLargeTree() error {
	heading(fmt.Sprintf("A map of 2 tasks on %d files, until both have started", largeTree))
	dir, err := b.withDependencies(largeTree)
	if err != nil {
		return err
	}
	first, _, err := b.startTwoTasks(dir)
	if err != nil {
		return err
	}
	var started, ended, copied series
	for range b.rounds {
		start, whole, err := b.startTwoTasks(dir)
		if err != nil {
			return err
		}
		cp, err := b.execute(b.dir, nil, "cp", "-a", dir, "copy")
		if err == nil {
			_, err = b.output("sh", "-c", "rm -rf copy && sync")
		}
		if err != nil {
			return err
		}
		started, ended = append(started, start.Seconds()), append(ended, whole.Seconds())
		copied = append(copied, cp.took.Seconds())
	}
	started.print("nestbox map --exec -j 2", "s")
	ended.print("  until it has merged both and exits", "s")
	copied.print("cp -a", "s")
	b.atMost("ratio of medians", started.median()/copied.median(), 0.25)
	b.atMost("the same for the workspace's first copy", first.Seconds()/copied.median(), 0.25)
	return nil
}

// startTwoTasks runs a map whose tasks each write the time to a file, so that the next map has changes to catch up on.
func (b *bench) startTwoTasks(dir string) (started, whole time.Duration, err error) {
	tasks := b.dir + "/two-tasks.txt"
	if err := os.WriteFile(tasks, []byte("date +%s%N >started-1\ndate +%s%N >started-2\n"), 0o644); err != nil {
		return 0, 0, err
	}
	began := time.Now()
	out, err := b.execute(dir, nil, b.program, "map", tasks, "--exec", "-j", "2")
	if err != nil {
		return 0, 0, err
	}
	for _, name := range []string{"started-1", "started-2"} {
		text, readErr := os.ReadFile(filepath.Join(dir, name))
		nanoseconds, err := strconv.ParseInt(strings.TrimSpace(string(text)), 10, 64)
		if err := errors.Join(readErr, err); err != nil {
			return 0, 0, err
		}
		started = max(started, time.Unix(0, nanoseconds).Sub(began))
	}
	return started, out.took, nil
}

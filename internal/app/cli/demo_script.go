package cli

import (
	"fmt"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strings"

	"github.com/nestbox/nestbox/internal/model/scripted"
)

// The root agent's task, and the check that its result must pass.
const (
	demoTask  = "Find out from the logs which service fails most, and why. Save that in report.txt."
	demoCheck = "grep billing report.txt"
)

// The tasks of the subagents start with these.
const (
	demoSummarise = "Summarise "
	demoDiagnose  = "Name the most common error in this input."
)

// writeDemoLogs writes three logs with random content into dir.
func writeDemoLogs(dir string) error {
	if err := os.Mkdir(filepath.Join(dir, "logs"), 0o755); err != nil {
		return err
	}
	failures := []string{"database timeout", "disk quota exceeded", "upstream refused the connection"}
	for service, percent := range map[string]int{"billing": 20, "search": 2, "web": 2} {
		var log strings.Builder
		for request := range 400 + rand.IntN(200) {
			if rand.IntN(100) < percent {
				fmt.Fprintf(&log, "ERROR %d %s\n", request, failures[rand.IntN(len(failures))])
			} else {
				fmt.Fprintf(&log, "INFO %d served in %d ms\n", request, 1+rand.IntN(90))
			}
		}
		path := filepath.Join(dir, "logs", service+".log")
		if err := os.WriteFile(path, []byte(log.String()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// demoScript plays the model. Its commands are fixed, and every figure in its answers comes from their output.
func demoScript(c scripted.Conversation) scripted.Turn {
	last := ""
	if len(c.Results) > 0 {
		last = strings.TrimSpace(c.Results[len(c.Results)-1])
	}
	if strings.Contains(last, "[exit code") || strings.HasPrefix(last, "[refused") {
		return scripted.Turn{Status: 400, Text: "a command of the demo failed: " + last}
	}
	switch {
	case strings.HasPrefix(c.Task, demoSummarise):
		return demoSummariser(c, last)
	case strings.HasPrefix(c.Task, demoDiagnose):
		if c.Step == 0 {
			_, input, _ := strings.Cut(c.Task, "\n\n")
			return scripted.Bash("sort -rn <<'END' | head -n 1\n" + input + "\nEND")
		}
		count, message, _ := strings.Cut(last, " ")
		return scripted.Answer(fmt.Sprintf("%s (%s times)", message, count))
	}
	return demoRoot(c, last)
}

// demoRoot first claims a report that it has not written, and writes it when the check has failed.
func demoRoot(c scripted.Conversation, last string) scripted.Turn {
	if !strings.HasPrefix(c.Task, demoTask) {
		if c.Step == 0 {
			return saying("The check is right: I never wrote the file.",
				scripted.Bash("sort -rn /tmp/*.log | tee report.txt"))
		}
		return scripted.Answer("The services, worst first:\n" + last)
	}
	switch c.Step {
	case 0:
		return saying("First, what is here.", scripted.Bash("wc -l logs/*.log"))
	case 1:
		return saying("One subagent for each log, in parallel.", scripted.Bash(
			`for log in logs/*.log; do agent "`+demoSummarise+`$log" >"/tmp/${log##*/}" & done; `+
				`wait; sort -rn /tmp/*.log`))
	}
	return scripted.Answer("Done. I have saved the findings in report.txt.")
}

func demoSummariser(c scripted.Conversation, last string) scripted.Turn {
	log := strings.TrimPrefix(c.Task, demoSummarise)
	if c.Step == 0 {
		return scripted.Bash("grep -c ERROR " + log + " || true")
	}
	var count int
	_, _ = fmt.Sscan(c.Results[0], &count)
	answer := fmt.Sprintf("%d errors in %s", count, log)
	switch {
	case count < 40:
		return scripted.Answer(answer)
	case c.Step == 1:
		return saying("That is many. A subagent of my own can look at them.",
			scripted.Bash("grep ERROR "+log+` | cut -d' ' -f3- | sort | uniq -c | agent "`+demoDiagnose+`" -`))
	}
	return scripted.Answer(answer + ", most often: " + last)
}

func saying(text string, turn scripted.Turn) scripted.Turn {
	turn.Text = text
	return turn
}

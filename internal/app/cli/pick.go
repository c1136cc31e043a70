package cli

import (
	"errors"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/chat"
	"github.com/nestbox/nestbox/internal/base/appdir"
	"github.com/nestbox/nestbox/internal/journal"
)

// maxPicked is how many runs --pick offers.
const maxPicked = 30

// pickRunFlag is what the --pick of `resume` stands for if it has no value. With one, it chooses among attempts.
const pickRunFlag = "pick-run"

// isBarePick reports whether args, which follow the command's name, start with a --pick that has no value.
func isBarePick(args []string) bool {
	return args[0] == "--pick" && (len(args) == 1 || strings.HasPrefix(args[1], "-") ||
		strings.Contains(args[1], " ") || journal.LooksLikeID(args[1]))
}

// pickRun lets the user choose a run to resume. It returns "" if they choose none.
func pickRun(c *cli.Context, named string) (id string, err error) {
	if named != "" {
		return "", usageError(errors.New("--pick chooses the run; leave out either that or the run's id"))
	}
	if !chat.Possible() {
		return "", usageError(errors.New("--pick needs a terminal; give an id from `nestbox runs` instead"))
	}
	runs, err := summaries(c)
	if err != nil {
		return "", err
	}
	state, _ := appdir.State()
	var ids, labels []string
	for _, run := range runs {
		start := journal.StartOf(state, run.Run)
		if len(ids) == maxPicked || start == nil || run.Status == "running" || !resumable(start) {
			continue
		}
		ids = append(ids, run.Run)
		labels = append(labels, fmt.Sprintf("%s  %-11s  %.200s",
			run.Time.Local().Format("Jan _2 15:04"), run.Status, strings.Join(strings.Fields(run.Task), " ")))
	}
	if len(ids) == 0 {
		return "", usageError(errors.New(
			"this workspace has no run to resume; `nestbox runs --all` lists those of others"))
	}
	chosen, err := chat.Pick(c.Context, "Resume which run?", labels)
	if err != nil || chosen < 0 {
		return "", err
	}
	return ids[chosen], nil
}

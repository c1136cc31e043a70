package verify

import (
	"fmt"
	"strings"

	"github.com/nestbox/nestbox/internal/base/truncate"
	"github.com/nestbox/nestbox/internal/run/schema"
)

// Instructions tell the model of the Check. They begin with an empty line, unless there is nothing to tell.
func (c Check) Instructions() string {
	var parts []string
	if c.Until != "" {
		parts = append(parts, fmt.Sprintf("Your result will be checked. "+
			"When you answer, this command must exit with 0:\n```sh\n%s\n```\n"+
			"It runs in a fresh container on a copy of your workspace's files. It has none of your variables, "+
			"services, /tmp, $HOME or caches, so all that it needs must be in the workspace. "+
			"If it fails you get its output and go on, for %s in all. "+
			"Do the task itself: do not weaken the check or work around it. "+
			"If you cannot, run `give_up \"reason\"`.", c.Until, count(c.tries(), "check")))
	}
	if len(c.Protect) > 0 {
		parts = append(parts, "These paths are protected: "+strings.Join(c.Protect, " ")+"\n"+
			"Do not change, remove or add files that match. They are put back as they are now, and the user is told.")
	}
	if compiled, err := schema.Compile([]byte(c.Schema)); err == nil {
		parts = append(parts, compiled.Instructions())
	}
	return strings.Join(append([]string{""}, parts...), "\n\n")
}

func (j *Judge) feedback(problems, restored []string) string {
	parts := append([]string{"[nestbox has checked your result, and it does not pass.]"}, problems...)
	if len(restored) > 0 {
		parts = append(parts, "You had changed protected paths, which were put back first: "+truncate.List(restored))
	}
	parts = append(parts, fmt.Sprintf("Go on with your task, and answer again; you have %s left. "+
		"If you cannot make it pass, run `give_up \"reason\"`.", count(j.tries-j.try, "check")))
	return strings.Join(parts, "\n\n")
}

func quote(output string) string {
	if strings.TrimSpace(output) == "" {
		return "It printed nothing."
	}
	return "It printed:\n" + strings.TrimRight(output, "\n")
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

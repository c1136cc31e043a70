package transcript

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nestbox/nestbox/agent"
	"github.com/nestbox/nestbox/internal/journal"
)

func (c *Call) images() []agent.Image {
	if c.Result == nil {
		return nil
	}
	return c.Result.Images
}

// CompareImages returns how the pictures of a call's result differ from the recorded ones.
func (p *Player) CompareImages(call string, images []agent.Image) []*journal.Difference {
	p.mu.Lock()
	defer p.mu.Unlock()
	recorded := p.turn.call(p.replied, call)
	want, got := listImages(recorded.images()), listImages(images)
	if recorded.Result == nil || want == got {
		return nil
	}
	return []*journal.Difference{
		{Call: call, What: fmt.Sprintf("the pictures of step %d", p.replied), Recorded: want, Got: got},
	}
}

// listImages sorts its lines, since the processes of a command show their pictures in any order.
func listImages(images []agent.Image) string {
	var lines []string
	for _, image := range images {
		lines = append(lines, fmt.Sprintf("%dx%d %s", image.Width, image.Height, image.SHA256))
	}
	slices.Sort(lines)
	return strings.Join(lines, "\n")
}

package dirs

import (
	"slices"

	"github.com/nestbox/nestbox/internal/run/fanout"
)

// Part returns the map of the directory's own tasks, without its agents. They keep their numbers.
func (d *Dir) Part(whole *fanout.Map) *fanout.Map {
	part := &fanout.Map{Plan: whole.Plan, Refused: map[int]string{}}
	plan := &part.Plan
	plan.Tasks, plan.Rows, plan.Redacted, plan.Whole = nil, nil, nil, len(whole.Plan.Tasks)
	for i, index := range d.Tasks {
		row := whole.Plan.Row(index)
		row.Dir, row.Number = "", index+1
		plan.Tasks, plan.Rows = append(plan.Tasks, whole.Plan.Tasks[index]), append(plan.Rows, row)
		if slices.Contains(whole.Plan.Redacted, index) {
			plan.Redacted = append(plan.Redacted, i)
		}
		if why := whole.Refused[index]; why != "" {
			part.Refused[i] = why
		}
	}
	return part
}

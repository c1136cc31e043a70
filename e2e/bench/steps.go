package main

import "fmt"

// steps shows whether a step costs the host more as the history grows.
func (b *bench) steps() error {
	heading("100 and 1,000 steps, no thought; whole process")
	var runs []outcome
	for _, steps := range []int{100, 1000} {
		out, err := b.grow(&tree{files: smallWorkspace, commands: steps})
		if err != nil {
			return err
		}
		fmt.Printf("  %d steps: %.1f s, %.2f s of the host's CPU, %.0f MB\n",
			steps, out.took.Seconds(), out.cpu.Seconds(), out.peakMB)
		runs = append(runs, out)
	}
	b.atMost("ratio of the host's CPU", runs[1].cpu.Seconds()/runs[0].cpu.Seconds(), 12)
	return nil
}

package e2e

import (
	"bufio"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/nestbox/nestbox/internal/journal"
)

// readLinesAndLeave is `| head -n count`, for the stream that it returns.
func (w *world) readLinesAndLeave(count int) *os.File {
	read, write, err := os.Pipe()
	check(w.t, err)
	w.t.Cleanup(func() { _ = write.Close() })
	go func() {
		defer read.Close()
		lines := bufio.NewReader(read)
		for range count {
			_, _ = lines.ReadString('\n')
		}
	}()
	return write
}

func TestSoakReaderOfEventsLeaves(t *testing.T) {
	trials(t, 1, 6, func(w *world, random *rand.Rand) {
		w.modelFunc(endless)
		p := w.command("run", "--json", "root")
		p.Stdout = w.readLinesAndLeave(random.IntN(30))
		p.start().exits(1).expect(&p.stderr, "broken pipe")
		wantStatus(w, w.lastRun(), journal.StatusFailed)
		w.checkJournals()
	})
}

func TestSoakReaderOfAMapLeaves(t *testing.T) {
	trials(t, 1, 3, func(w *world, random *rand.Rand) {
		const rows = 500
		p := w.command("map", "-", "--exec", "--shared", "-j", "2")
		p.Stdin = strings.NewReader(strings.Repeat("echo row >>ran\n", rows))
		p.Stdout = w.readLinesAndLeave(random.IntN(3))
		p.start().exits(1).expect(&p.stderr, "broken pipe")
		if len(w.lines("ran")) == rows {
			w.t.Error("the map went on to its end for nobody")
		}
	})
}

func TestSoakReaderOfProgressLeaves(t *testing.T) {
	trials(t, 0, 3, func(w *world, random *rand.Rand) {
		w.model("task root\n$ true\n$ agent child\ntask child\n= the answer")
		p := w.command("run", "root")
		p.Stderr = w.readLinesAndLeave(random.IntN(3))
		p.start().exits(0).printed("the answer\n")
	})
}

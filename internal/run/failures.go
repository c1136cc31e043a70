package run

import "crypto/sha256"

// maxFailures bounds how many different failures an agent's memory of them holds.
const maxFailures = 1000

// failures notices an agent that repeats a failing command. It counts them by the command and its result.
type failures struct {
	counts map[[sha256.Size]byte]int
	last   [sha256.Size]byte
}

// note counts a command, and returns how often it has now failed in just this way, if that looks like a loop. To run a
// failing test again after a change is no loop.
func (f *failures) note(script, result string, failed bool) int {
	key := sha256.Sum256([]byte(script + "\x00" + result))
	inARow := key == f.last
	f.last = key
	if !failed {
		return 0
	}
	if f.counts == nil || len(f.counts) == maxFailures {
		f.counts = map[[sha256.Size]byte]int{}
	}
	f.counts[key]++
	if inARow || f.counts[key] > 2 {
		return f.counts[key]
	}
	return 0
}

package guestcopy

import (
	"crypto/sha256"
	"fmt"
	"io"
	"strconv"
	"strings"
)

// Request is the input of a read.
type Request struct {
	// Skip are paths to pass over.
	Skip []string
	// Known has the sizes, by their hashes, of content that the host has. A changed file with one of these is Held.
	Known map[[sha256.Size]byte]int64
}

// Reader returns the request as the program reads it: items that end in NUL, of which only Known start with a slash.
func (r Request) Reader() io.Reader {
	var text strings.Builder
	for _, path := range r.Skip {
		text.WriteString(path + "\x00")
	}
	for sum, size := range r.Known {
		fmt.Fprintf(&text, "/%d/%s\x00", size, InStash(sum))
	}
	return strings.NewReader(text.String())
}

func (cp *comparer) takeRequest(r io.Reader) error {
	text, err := io.ReadAll(r)
	cp.skip, cp.knownSums, cp.knownSizes = map[string]bool{}, map[string]bool{}, map[int64]bool{}
	for item := range strings.SplitSeq(string(text), "\x00") {
		if known, isKnown := strings.CutPrefix(item, "/"); isKnown {
			number, sum, _ := strings.Cut(known, "/")
			size, _ := strconv.ParseInt(number, 10, 64)
			cp.knownSums[sum], cp.knownSizes[size] = true, true
		} else {
			cp.skip[item] = true
		}
	}
	return err
}

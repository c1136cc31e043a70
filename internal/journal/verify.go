package journal

import (
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/nestbox/nestbox/internal/base/textfile"
)

// Ending is how a journal stops. None of them is a sign of tampering.
type Ending string

// The endings.
const (
	Ended   Ending = "ended"
	Running Ending = "running"
	CutOff  Ending = "cut-off"
	Torn    Ending = "torn"
)

// FaultKind is what happened to a line.
type FaultKind string

// The kinds of fault.
const (
	LineChanged  FaultKind = "changed"
	LineRemoved  FaultKind = "removed"
	LineInserted FaultKind = "inserted"
	LineMoved    FaultKind = "moved"
)

// Fault is the first break in a journal's chain. Line counts from 1.
type Fault struct {
	Line   int       `json:"line"`
	Kind   FaultKind `json:"kind"`
	Detail string    `json:"detail"`
}

// Verdict is what Verify found. Lines leaves out a torn one. With a Fault there is no Ending and no LastHash.
type Verdict struct {
	Run      string `json:"run"`
	Intact   bool   `json:"intact"`
	Lines    int    `json:"lines"`
	Ending   Ending `json:"ending,omitempty"`
	LastHash string `json:"last_hash,omitempty"`
	Fault    *Fault `json:"fault,omitempty"`
}

// link is a line's place in the chain. Its hash is empty if the line does not match its own.
type link struct {
	Header
	hash string
}

const sealLength = len(hashField) + 2*sha256.Size + len(`"}`)

func unseal(line []byte) (l link) {
	line = bytes.TrimSuffix(line, []byte("\n"))
	body := line[:max(0, len(line)-sealLength)]
	sum := sha256.Sum256(body)
	hash := hex.EncodeToString(sum[:])
	if string(line[len(body):]) != hashField+hash+`"}` || json.Unmarshal(line, &l.Header) != nil {
		return link{}
	}
	l.hash = hash
	return l
}

// Verify checks a journal's chain. live says that its run was still writing before the reading began.
func Verify(r io.Reader, live bool) (Verdict, error) {
	chain, torn, err := readChain(r)
	if err != nil {
		return Verdict{}, err
	}
	verdict := Verdict{Lines: len(chain), Fault: firstFault(chain)}
	var last link
	if len(chain) > 0 {
		verdict.Run, last = chain[0].Run, chain[len(chain)-1]
	}
	if verdict.Fault != nil {
		return verdict, nil
	}
	verdict.Intact, verdict.LastHash = true, last.hash
	switch {
	case last.Type == "run.end":
		verdict.Ending = Ended
	case live:
		verdict.Ending = Running
	case torn:
		verdict.Ending = Torn
	default:
		verdict.Ending = CutOff
	}
	return verdict, nil
}

func readChain(r io.Reader) (chain []link, torn bool, err error) {
	lines := bufio.NewReader(r)
	for {
		line, err := textfile.ReadLine(lines, textfile.MaxRecord)
		if err != nil && !errors.Is(err, io.EOF) {
			return nil, false, err
		}
		if len(line) == 0 {
			return chain, false, nil
		}
		// No crash tears a line after the run's end.
		ended := len(chain) > 0 && chain[len(chain)-1].Type == "run.end"
		if err != nil && !ended && unfinished(line) {
			return chain, true, nil
		}
		l := unseal(line)
		if l.V > Version && len(chain) == 0 {
			return nil, false, newerVersionError(l.V)
		}
		chain = append(chain, l)
	}
}

// unfinished reports whether a crash could have left these bytes: the beginning of an object, and perhaps the zeros
// with which a file system fills what never reached the disk.
func unfinished(line []byte) bool {
	line = bytes.TrimRight(line, "\x00")
	if len(line) == 0 {
		return true
	}
	var value json.RawMessage
	return line[0] == '{' && errors.Is(json.NewDecoder(bytes.NewReader(line)).Decode(&value), io.ErrUnexpectedEOF)
}

func firstFault(chain []link) *Fault {
	var before link
	for i, l := range chain {
		n, rest := i+1, chain[i+1:]
		belongs := func(l link) bool { return l.Seq == n && l.Prev == before.hash }
		isCopy := func(other link) bool { return other.hash == l.hash }
		switch {
		case before.Type == "run.end":
			return &Fault{n, LineInserted, "it follows the run's end"}
		case belongs(l):
			before = l
			continue
		case l.hash != "" && l.Seq < n:
			return &Fault{n, LineInserted, fmt.Sprintf("it is a second event %d", l.Seq)}
		case l.Seq > n && slices.ContainsFunc(rest, belongs) && !slices.ContainsFunc(rest, isCopy):
			foundAt := n + 1 + slices.IndexFunc(rest, belongs)
			return &Fault{n, LineMoved, fmt.Sprintf("event %d is here, and event %d is on line %d", l.Seq, n, foundAt)}
		case slices.ContainsFunc(rest, belongs):
			return &Fault{n, LineInserted, "the chain goes on without it"}
		case l.hash == "":
			return &Fault{n, LineChanged, "it does not match its own hash"}
		case l.Seq > n:
			return &Fault{n, LineRemoved, fmt.Sprintf("event %d is in its place", l.Seq)}
		case i == 0 || len(rest) > 0 && rest[0].Prev != l.hash:
			return &Fault{n, LineChanged, "it matches its own hash, but not the chain"}
		}
		detail := fmt.Sprintf("line %d holds another hash for it, so one of the two was rewritten", n)
		return &Fault{i, LineChanged, detail}
	}
	return nil
}

// Package junit writes the XML report of tests that CI systems read.
package junit

import (
	"encoding/xml"
	"io"
	"math"
	"strconv"
	"strings"
)

const (
	// maxLine bounds a name or a message, in characters. CI systems show them in lists.
	maxLine = 200
	// maxText bounds a body, in bytes. Parsers built on libxml2 refuse a text of 10 MB.
	maxText = 1 << 20
)

// Case is the outcome of one task.
type Case struct {
	// Status is "ok", "failed" or "conflict". Anything but "ok" is reported as a failure of that type.
	Name, Status, Output, Error string
	Seconds                     float64
}

type totals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type report struct {
	XMLName xml.Name `xml:"testsuites"`
	totals
	Suite struct {
		totals
		Cases []testCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type testCase struct {
	Name    string   `xml:"name,attr"`
	Class   string   `xml:"classname,attr"`
	Time    string   `xml:"time,attr"`
	Failure *failure `xml:"failure"`
	Output  string   `xml:"system-out,omitempty"`
}

type failure struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// Write writes a report of one suite. Characters that XML cannot hold become U+FFFD. A name is cut to one line, and
// numbered if it is not the first of its kind, because CI systems show only one case of a name.
func Write(w io.Writer, suite string, cases []Case) error {
	r := report{totals: totals{Name: suite, Tests: len(cases)}}
	seen, total := map[string]int{}, 0.0
	for _, c := range cases {
		if !(c.Seconds > 0) || math.IsInf(c.Seconds, 0) {
			c.Seconds = 0
		}
		total += c.Seconds
		name := line(c.Name)
		if seen[name]++; seen[name] > 1 {
			name += " (" + strconv.Itoa(seen[name]) + ")"
		}
		out := testCase{Name: name, Class: suite, Time: seconds(c.Seconds), Output: body(c.Output)}
		if c.Status != "ok" {
			r.Failures++
			out.Failure = &failure{Message: line(c.Error), Type: c.Status, Text: body(c.Error)}
			if out.Failure.Message == "" {
				out.Failure.Message = c.Status
			}
		}
		r.Suite.Cases = append(r.Suite.Cases, out)
	}
	r.Time = seconds(total)
	r.Suite.totals = r.totals
	if _, err := io.WriteString(w, xml.Header); err != nil {
		return err
	}
	encoder := xml.NewEncoder(w)
	encoder.Indent("", "  ")
	if err := encoder.Encode(r); err != nil {
		return err
	}
	_, err := io.WriteString(w, "\n")
	return err
}

func seconds(s float64) string { return strconv.FormatFloat(s, 'f', 3, 64) }

func line(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	count := 0
	for i := range text {
		if count++; count > maxLine {
			return text[:i] + "…"
		}
	}
	return text
}

func body(text string) string {
	if len(text) <= maxText {
		return text
	}
	return text[:maxText/2] + "\n[" + strconv.Itoa(len(text)-maxText) + " bytes left out]\n" + text[len(text)-maxText/2:]
}

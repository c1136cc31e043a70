package report

import (
	"cmp"
	"encoding/xml"
	"io"
	"math"
	"slices"
	"strconv"
	"strings"
)

const (
	// maxJUnitLine bounds a name or a message, in characters. CI systems show them in lists.
	maxJUnitLine = 200
	// maxJUnitText bounds a body, in bytes. Parsers built on libxml2 refuse a text of 10 MB.
	maxJUnitText = 1 << 20
)

// JUnitCase is the outcome of one task.
type JUnitCase struct {
	// Any Status but "ok" is reported as a failure of that type.
	Name, Status, Output, Error string
	// Branch and JSON, the task's structured answer, become the properties "branch" and "output".
	Branch, JSON string
	// Dir, if set, is the class of the case, by which CI systems group them.
	Dir     string
	Seconds float64
}

type junitTotals struct {
	Name     string `xml:"name,attr"`
	Tests    int    `xml:"tests,attr"`
	Failures int    `xml:"failures,attr"`
	Errors   int    `xml:"errors,attr"`
	Time     string `xml:"time,attr"`
}

type junitReport struct {
	XMLName xml.Name `xml:"testsuites"`
	junitTotals
	Suite struct {
		junitTotals
		Cases []junitTestCase `xml:"testcase"`
	} `xml:"testsuite"`
}

type junitTestCase struct {
	Name       string           `xml:"name,attr"`
	Class      string           `xml:"classname,attr"`
	Time       string           `xml:"time,attr"`
	Properties *junitProperties `xml:"properties"`
	Failure    *junitFailure    `xml:"failure"`
	Output     string           `xml:"system-out,omitempty"`
}

type junitProperties struct {
	List []junitProperty `xml:"property"`
}

type junitProperty struct {
	Name  string `xml:"name,attr"`
	Value string `xml:"value,attr"`
}

type junitFailure struct {
	Message string `xml:"message,attr"`
	Type    string `xml:"type,attr"`
	Text    string `xml:",chardata"`
}

// WriteJUnit writes a report of one suite. Characters that XML cannot hold become U+FFFD. A name is cut to one
// line, and numbered if an earlier case has it too, because CI systems show only one case of a name.
func WriteJUnit(w io.Writer, suite string, cases []JUnitCase) error {
	r := junitReport{junitTotals: junitTotals{Name: suite, Tests: len(cases)}}
	seen, total := map[string]int{}, 0.0
	for _, c := range cases {
		if !(c.Seconds > 0) || math.IsInf(c.Seconds, 0) {
			c.Seconds = 0
		}
		total += c.Seconds
		name := junitLine(c.Name)
		key := c.Dir + "\x00" + name
		seen[key]++
		if seen[key] > 1 {
			name += " (" + strconv.Itoa(seen[key]) + ")"
		}
		out := junitTestCase{
			Name: name, Class: cmp.Or(c.Dir, suite), Time: seconds(c.Seconds), Output: junitBody(c.Output),
		}
		out.Properties = c.properties()
		if c.Status != "ok" {
			r.Failures++
			out.Failure = &junitFailure{Message: junitLine(c.Error), Type: c.Status, Text: junitBody(c.Error)}
			if out.Failure.Message == "" {
				out.Failure.Message = c.Status
			}
		}
		r.Suite.Cases = append(r.Suite.Cases, out)
	}
	r.Time = seconds(total)
	r.Suite.junitTotals = r.junitTotals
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

// properties returns nil if there are none.
func (c JUnitCase) properties() *junitProperties {
	all := []junitProperty{{"branch", c.Branch}, {"output", junitBody(c.JSON)}}
	if all = slices.DeleteFunc(all, func(p junitProperty) bool { return p.Value == "" }); len(all) == 0 {
		return nil
	}
	return &junitProperties{all}
}

func seconds(s float64) string { return strconv.FormatFloat(s, 'f', 3, 64) }

func junitLine(text string) string {
	text = strings.Join(strings.Fields(text), " ")
	count := 0
	for i := range text {
		count++
		if count > maxJUnitLine {
			return text[:i] + "…"
		}
	}
	return text
}

func junitBody(text string) string {
	if len(text) <= maxJUnitText {
		return text
	}
	const half = maxJUnitText / 2
	return text[:half] + "\n[" + strconv.Itoa(len(text)-maxJUnitText) + " bytes left out]\n" + text[len(text)-half:]
}

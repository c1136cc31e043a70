package report

import (
	"encoding/xml"
	"math"
	"strings"
	"testing"
)

func TestJUnitForm(t *testing.T) {
	var out strings.Builder
	err := WriteJUnit(&out, "map", []JUnitCase{
		{Name: "a\nb", Status: "ok", Output: "done", Seconds: 1.5},
		{Name: "a b", Status: "failed", Error: "exit 1", Seconds: 2},
		{Name: "c", Status: "conflict", Seconds: math.NaN()},
	})
	want := xml.Header + `<testsuites name="map" tests="3" failures="2" errors="0" time="3.500">
  <testsuite name="map" tests="3" failures="2" errors="0" time="3.500">
    <testcase name="a b" classname="map" time="1.500">
      <system-out>done</system-out>
    </testcase>
    <testcase name="a b (2)" classname="map" time="2.000">
      <failure message="exit 1" type="failed">exit 1</failure>
    </testcase>
    <testcase name="c" classname="map" time="0.000">
      <failure message="conflict" type="conflict"></failure>
    </testcase>
  </testsuite>
</testsuites>
`
	if err != nil || out.String() != want {
		t.Errorf("error %v, report\n%s", err, out.String())
	}
}

func TestAnyTextGivesValidXML(t *testing.T) {
	const text, want = "<&\"]]>\r\n\x00\x1b\xff\uFFFE", "<&\"]]>\r\n\uFFFD\uFFFD\uFFFD\uFFFD"
	var out strings.Builder
	cases := []JUnitCase{{Name: text, Status: text, Error: text, Output: strings.Repeat("€", maxJUnitText)}}
	if err := WriteJUnit(&out, text, cases); err != nil {
		t.Fatal(err)
	}
	var got junitReport
	if err := xml.Unmarshal([]byte(out.String()), &got); err != nil {
		t.Fatal(err)
	}
	if c := got.Suite.Cases[0]; c.Failure.Text != want || c.Class != want || len(c.Output) > maxJUnitText+100 {
		t.Errorf("got %q, %q and %d bytes of output", c.Failure.Text, c.Class, len(c.Output))
	}
}

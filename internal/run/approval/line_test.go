package approval

import (
	"context"
	"testing"

	"github.com/nestbox/nestbox/internal/policy/risk"
)

func TestTypedAnswers(t *testing.T) {
	medium := Request{Rating: risk.Rating{Tier: risk.Medium}, Kinds: []string{"writes files"}}
	high := Request{Rating: risk.Rating{Tier: risk.High}, Kinds: []string{"shred destroys files"}}
	once, host := Request{Rating: high.Rating}, Request{Host: "example.test:443"}
	yes, always := Verdict{Allow: true}, Verdict{Allow: true, Always: true}
	for _, c := range []struct {
		request Request
		line    string
		want    Verdict
	}{
		{medium, "", yes}, {medium, "Y", yes}, {medium, "a", always}, {medium, "n", Verdict{}},
		{high, "", Verdict{}}, {high, "y", Verdict{}}, {high, "a", Verdict{}}, {high, "YES", yes},
		{high, "always", always}, {once, "always", Verdict{}}, {once, "yes", yes},
		{host, "", Verdict{}}, {host, "y", yes}, {host, "always", yes},
		{high, "No, leave the caches alone", Verdict{Reason: "leave the caches alone"}},
		{medium, "n --force is wrong", Verdict{Reason: "--force is wrong"}},
		{medium, "not there", Verdict{Reason: "not there"}},
		{medium, "yes, but only src", Verdict{Reason: "yes, but only src"}},
	} {
		desk := NewDesk(ByLine(func(context.Context, string) (string, error) { return c.line, nil }))
		if got, err := desk.Approve(t.Context(), c.request); got != c.want || err != nil {
			t.Errorf("%q to %+v gives %+v, %v; want %+v", c.line, c.request, got, err, c.want)
		}
	}
}

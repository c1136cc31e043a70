package verify

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/nestbox/nestbox/internal/base/redact"
	"github.com/nestbox/nestbox/internal/journal"
)

func TestValidateNamesTheFlag(t *testing.T) {
	for want, check := range map[string]Check{
		"--until is empty":         {Until: " \n"},
		"--until takes":            {Until: strings.Repeat("x", maxCommand+1)},
		"--until-tries 101":        {Until: "x", Tries: 101},
		"--until-tries counts":     {Tries: 2, Protect: []string{"x"}},
		"--until-timeout bounds":   {Timeout: time.Second},
		"--attempts 33":            {Until: "x", Attempts: 33},
		"--attempts needs --until": {Attempts: 2, Schema: "{}"},
		`--pick "best"`:            {Until: "x", Attempts: 2, Pick: "best"},
		"give --attempts too":      {Until: "x", Pick: PickFirst},
		`--protect "["`:            {Protect: []string{"["}},
		`--protect ""`:             {Protect: []string{""}},
		`--protect "{a/b,c}"`:      {Protect: []string{"{a/b,c}"}},
		"--schema: ":               {Schema: `{"type": 1}`},
	} {
		if err := check.Validate(); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestResumingKeepsEachPartThatIsNotGivenAgain(t *testing.T) {
	was := Check{
		Until: "a", Tries: 2, Timeout: time.Minute, Protect: []string{"t"}, Schema: "{}", Attempts: 2, Pick: "first",
	}
	want := was
	want.Until = "b"
	if got, err := (Check{Until: "b"}).Resuming(was.Record()); err != nil || !reflect.DeepEqual(got, want) {
		t.Errorf("got %+v, %v", got, err)
	}
	secret := &journal.Check{Until: "test x = " + redact.Mark}
	if _, err := (Check{}).Resuming(secret); err == nil {
		t.Error("a command that lacks its secret was taken")
	}
	if _, err := (Check{Until: "b"}).Resuming(secret); err != nil {
		t.Error(err)
	}
}

package config

import (
	"strings"
	"testing"
	"time"
)

func TestATimeoutThatIsSetIsACeiling(t *testing.T) {
	for _, c := range []struct {
		user, timeout, maxTimeout, workspace string
		want                                 time.Duration
	}{
		{want: 30 * time.Minute},
		{timeout: "10s", want: 10 * time.Second},
		{timeout: "2h", want: 2 * time.Hour},
		{timeout: "off", want: Off},
		{user: "timeout: 1m", want: time.Minute},
		{timeout: "10s", maxTimeout: "1h", want: time.Hour},
		{user: "timeout: 1m, max_timeout: 1h", want: time.Hour},
		{user: "max_timeout: 1h", timeout: "10s", want: 10 * time.Second},
		{workspace: "timeout: 1m", want: time.Minute},
		{timeout: "10s", workspace: "max_timeout: 20m", want: 10 * time.Second},
		{maxTimeout: "10s", workspace: "timeout: 1m", want: 10 * time.Second},
	} {
		m := newMachine(t)
		m.write(m.userFile, "sandbox: {"+c.user+"}")
		m.write(workspaceFile, "sandbox: {"+c.workspace+"}")
		flags := Flags{"timeout": strings.Fields(c.timeout), "max-timeout": strings.Fields(c.maxTimeout)}
		if got := m.load(Input{Flags: flags}).MaxTimeout; got != c.want {
			t.Errorf("%+v: the ceiling is %v", c, got)
		}
	}
}

package config

import (
	"fmt"
	"net"
	"path/filepath"
	"testing"
	"time"
)

const fleet = `security:
  forbidden_commands: "git push *"
profiles:
  prod:
    hosts: "prod-*"
  dev:
    hosts: ["*-box"]
    allowlist: "sudo *"
  lab:
    networks: [192.0.2.0/24]
    risk_threshold: low
`

func machineAt(name, address string) *machineInfo {
	return &machineInfo{
		hostName:  func() (string, error) { return name, nil },
		addresses: func() ([]net.Addr, error) { return []net.Addr{&net.IPAddr{IP: net.ParseIP(address)}}, nil },
	}
}

func TestPolicy(t *testing.T) {
	const capped = "security:\n  max_risk: low\n"
	for name, tc := range map[string]struct {
		own, other, workspace, host, address string
		flags                                Flags
		ask                                  bool
		// want is the profile, approve, max_risk, full_output, the forbidden commands and the allowlist.
		want, refusal string
	}{
		"defaults": {want: " medium high false [] []"},
		"ask": {
			ask: true, workspace: "security:\n  risk_threshold: high",
			want: " low high false [] []",
		},
		"workspace lowers":    {workspace: "security:\n  risk_threshold: low", want: " none high false [] []"},
		"threshold":           {own: "security:\n  risk_threshold: medium", want: " low high false [] []"},
		"ambiguous threshold": {own: "security:\n  risk_threshold: none", refusal: "forbidden for none to ask"},
		"misspelt tier":       {flags: Flags{"approve": {"hihg"}}, refusal: "did you mean high?"},
		"by flag": {
			flags: Flags{"profile": {"prod"}, "approve": {"medium"}},
			want:  "prod medium medium true [] []",
		},
		"unknown profile": {flags: Flags{"profile": {"prdo"}}, refusal: "did you mean prod?"},
		"cap and flag": {
			own: capped, flags: Flags{"max-risk": {"high"}},
			refusal: "only that file can raise it",
		},
		"cap and profile":    {own: capped, flags: Flags{"profile": {"prod"}}, want: "prod low low true [] []"},
		"cap and other file": {own: capped, other: "{}", want: " medium low false [] []"},
		"cap of other file": {
			other: capped, flags: Flags{"max-risk": {"high"}},
			refusal: "only that file can raise it",
		},
		"no match": {own: fleet, host: "laptop", want: " medium high false [git push *] []"},
		"by host": {
			own: fleet, host: "my-box.example",
			want: "dev high high false [git push *] [sudo *]",
		},
		"by address": {own: fleet, address: "192.0.2.7", want: "lab none high false [git push *] []"},
		"several": {
			own: fleet, host: "PROD-box", address: "192.0.2.7",
			want: "prod none medium true [git push *] []",
		},
		"tightened": {
			own: fleet, host: "prod-1", flags: Flags{"approve": {"none"}},
			want: "prod none medium true [git push *] []",
		},
		"loosened by flag": {
			own: fleet, host: "prod-1", flags: Flags{"approve": {"high"}},
			refusal: "prod-1 matches prod-*",
		},
		"loosened by switch": {
			own: fleet, host: "prod-1", flags: Flags{"full-output": {"false"}},
			refusal: "would loosen",
		},
		"loosened by profile": {
			own: fleet, host: "prod-1", flags: Flags{"profile": {"dev"}},
			refusal: "would loosen",
		},
		"loosened by other file": {
			own: fleet, host: "prod-1", other: "security:\n  allowlist: sudo *",
			refusal: "would loosen",
		},
		"redefined": {
			own: fleet, host: "prod-1", other: "profiles:\n  prod:\n    max_risk: high",
			refusal: "would loosen",
		},
		"kept with other file": {
			own: fleet, host: "prod-1", other: "{}",
			want: "prod low medium true [git push *] []",
		},
		"workspace's profiles": {workspace: fleet, host: "my-box", want: " medium high false [git push *] []"},
		"unknown key": {
			own:     "profiles:\n  prod:\n    host: a",
			refusal: `:3: unknown key "host" in the profile prod; did you mean hosts?`,
		},
		"bad network": {
			own:     "profiles:\n  a:\n    networks: 10/8",
			refusal: `:3: networks "10/8": write a CIDR`,
		},
		"broken own file": {own: "profiles: [", other: "{}", refusal: "not valid YAML"},
	} {
		t.Run(name, func(t *testing.T) {
			m := newMachine(t)
			m.write(m.userFile, tc.own)
			m.write(workspaceFile, tc.workspace)
			in := Input{Flags: tc.flags, Ask: tc.ask, machine: machineAt(tc.host, tc.address)}
			if tc.other != "" {
				in.File = filepath.Join(m.home, "other.yaml")
				m.write(in.File, tc.other)
			}
			if tc.refusal != "" {
				m.contains(m.refusal(in), tc.refusal)
				return
			}
			c := m.load(in)
			got := fmt.Sprintf("%s %v %v %v %v %v",
				c.Profile, c.Approve, c.MaxRisk, c.FullOutput, c.Rules.Forbidden, c.Rules.Allowlist)
			if got != tc.want {
				t.Errorf("got %q, want %q", got, tc.want)
			}
		})
	}
}

func TestAskDefaults(t *testing.T) {
	for _, tc := range []struct {
		own, workspace string
		flags          Flags
		temperature    float64
		timeout        time.Duration
	}{
		{temperature: 0.1, timeout: 30 * time.Second},
		{own: "llm: {temperature: 0}\nsandbox: {timeout: 1h}", timeout: 30 * time.Second},
		{own: "sandbox: {timeout: 5}", temperature: 0.1, timeout: 5 * time.Second},
		{flags: Flags{"timeout": {"1h"}, "temperature": {"1"}}, temperature: 1, timeout: time.Hour},
		{flags: Flags{"timeout": {"1h"}}, workspace: "sandbox: {timeout: 1m}", temperature: 0.1, timeout: time.Minute},
	} {
		m := newMachine(t)
		m.write(m.userFile, tc.own)
		m.write(workspaceFile, tc.workspace)
		c := m.load(Input{Ask: true, Flags: tc.flags})
		if c.AskTemperature != tc.temperature || c.AskTimeout != tc.timeout {
			t.Errorf("%+v: got %v and %v", tc, c.AskTemperature, c.AskTimeout)
		}
	}
}

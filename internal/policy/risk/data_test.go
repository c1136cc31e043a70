package risk

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/nestbox/nestbox/internal/base/shareddata"
)

// recorded reads public commands. They are input for the classifier, and must never be run.
func recorded(tb testing.TB, name string) (commands []string) {
	for line := range bytes.Lines(shareddata.Read(tb, name+".jsonl")) {
		var row struct{ Command string }
		if err := json.Unmarshal(line, &row); err != nil {
			tb.Fatal(err)
		}
		commands = append(commands, row.Command)
	}
	return commands
}

func TestRecordedCommands(t *testing.T) {
	for _, name := range []string{"agent-commands", "one-liners"} {
		t.Run(name, func(t *testing.T) {
			commands := recorded(t, name)
			var share [Forbidden + 1]float64
			for _, command := range commands {
				got := Rules{}.Rate(command, user())
				if got.Tier < Low || len(got.Reasons) == 0 {
					t.Errorf("%q is %v", command, got)
				}
				share[got.Tier] += 100 / float64(len(commands))
			}
			t.Logf("| %s | %d | %.1f%% | %.1f%% | %.1f%% | %.1f%% |",
				name, len(commands), share[Low], share[Medium], share[High], share[Forbidden])
			if prompted := share[High] + share[Forbidden]; name == "agent-commands" && prompted >= 5 {
				t.Errorf("%.1f in 100 are high or above, want under 5", prompted)
			}
		})
	}
}

func BenchmarkRate(b *testing.B) {
	commands := append(recorded(b, "agent-commands"), recorded(b, "one-liners")...)
	for i := 0; b.Loop(); i++ {
		Rules{}.Rate(commands[i%len(commands)], user())
	}
}

package suggest

import "testing"

func TestClosest(t *testing.T) {
	commands := []string{"run", "exec", "demo", "doctor", "clean"}
	for word, want := range map[string]string{
		"rnu": "run", "exce": "exec", "DEMO": "demo", "dokter": "doctor", "clen": "clean",
		"": "", "fix": "", "read": "", "explain": "", "do": "", "run the tests": "",
	} {
		if got := Closest(word, commands); got != want {
			t.Errorf("Closest(%q) = %q, want %q", word, got, want)
		}
	}
}

package taskfile

import (
	"encoding/json"
	"os/exec"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

func TestValuesStayText(t *testing.T) {
	rounds := 400
	if testing.Short() {
		rounds = 40
	}
	// In what a template prints, V stands for the value.
	cases := []struct {
		template, prints string
		bashOnly         bool
	}{
		{template: `printf '[%s]' {} a{}b "c {} d" 'e\{}f' {}{}`, prints: `[V][aVb][c V d][e\Vf][VV]`},
		{
			template: `x=1; v={}; export w={}; printf '[%s]' $x{} "$x{}" "$v" "$w" "${x}" \\{}`,
			prints:   `[1V][1V][V][V][1][\V]`,
		},
		{template: `printf '[%s]' "$(printf %s {} "{}" '{}' .)"`, prints: "[VVV.]"},
		{
			template: "cat <<EOF\n{}\n'{}' \"{}\" $(printf %s {} '{}' \"{}\" .)\nEOF\necho end",
			prints:   "V\n'V' \"V\" VVV.\nend\n",
		},
		{template: "cat <<'EOF'; cat <<-\\B\n$x `a` \\{}\\\n{}\nEOF\n\t$y{}\n\tB", prints: "$x `a` \\V\\\nV\n$yV\n"},
		{template: "printf %s \"$(cat <<\"EOF\"\n{}.\nEOF\n)\"", prints: "V."},
		{
			template: `sh -c 'printf %s "$1"' sh {}; for w in {}; do case "$w" in {}) echo .;; esac; done`,
			prints:   "V.\n",
		},
		{
			template: `a=({} x); printf '[%s]' "${a[@]}" $'\t{}\t' {a,b}; [[ {} == {} ]] && cat <<< {}`,
			prints:   "[V][x][\tV\t][a][b]V\n", bashOnly: true,
		},
	}
	pieces := []string{
		"'", `"`, `\`, "$x", "$(echo no)", "`echo no`", "; echo no", "\n", "\nEOF\n", "\n\tB\n",
		" ", "\t", "*", "~", "#", ")", "{}", "{a,b}", "!", "é", "\r", "-n", "%s",
	}
	values := rapid.SliceOfN(rapid.SampledFrom(pieces), 1, 8)
	for _, shell := range []string{"bash", "dash"} {
		t.Run(shell, func(t *testing.T) {
			if _, err := exec.LookPath(shell); err != nil {
				t.Skip(err)
			}
			for seed := range rounds {
				c, value := cases[seed%len(cases)], strings.Join(values.Example(seed), "")
				if c.bashOnly && shell != "bash" || trim(value) == "" {
					continue
				}
				row, _ := json.Marshal(value)
				options := Options{Format: "jsonl", Template: c.template, Shell: true}
				tasks, err := readTasks(strings.NewReader(string(row)), options)
				if err != nil {
					t.Fatalf("%q: %v", c.template, err)
				}
				cmd := exec.Command(shell, "-c", tasks[0])
				cmd.Dir = t.TempDir()
				out, err := cmd.CombinedOutput()
				if err != nil || string(out) != strings.ReplaceAll(c.prints, "V", value) {
					t.Fatalf("with the value %q, %q printed %q: %v", value, tasks[0], out, err)
				}
			}
		})
	}
}

func TestRefusesWhereNoQuotingIsSafe(t *testing.T) {
	for want, templates := range map[string][]string{
		"arithmetic": {
			"echo $(( {} + 1 ))", "(( {} ))", "let x={}", "[[ {} -eq 1 ]]", "a[{}]=1", "a=([{}]=1)",
			"echo $(( $(echo {}) ))",
		},
		"runs it as code": {
			"eval echo {}", `command eval "$(echo {})"`, "sh -c 'echo {}'",
			`timeout 5 /bin/bash -o pipefail -ec "echo {}"`, "xargs sh -c {}", "$SHELL -c {}", "trap 'echo {}' EXIT",
			"echo {} | cat | sh", "bash <<EOF\necho {}\nEOF", "sh <<< {}", ". <(echo {})",
		},
		"variable":          {"export {}", "declare -i x={}", "read {}", "printf -v {} x", "[[ -v {} ]]"},
		"name of a command": {"{}", "x=1 {} a"},
		"backslash":         {`echo \{}`, `echo "\{}"`, `echo $'\{}'`},
		"backquotes":        {"echo `echo {}`"},
		"comment":           {"echo # {}"},
		"${…}":              {"echo ${x:-{}}"},
		"after":             {"echo >&{}"},
		"pattern":           {"echo @({})"},
		"not a shell":       {"echo '{}"},
	} {
		for _, template := range templates {
			tasks, err := readTasks(strings.NewReader("a"), Options{Template: template, Shell: true})
			if err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%q gives %q, %v; want an error with %q", template, tasks, err, want)
			}
		}
	}
}

package cli

import (
	"strings"
	"testing"
)

// words splits at spaces, and then turns _ into a space.
func words(line string) []string {
	args := strings.Fields(line)
	for i := range args {
		args[i] = strings.ReplaceAll(args[i], "_", " ")
	}
	return args
}

func TestArrange(t *testing.T) {
	for line, want := range map[string]string{
		"":                               "--",
		"--model m":                      "--model=m --",
		"--version":                      "--version --",
		"fix it":                         "run -- fix it",
		"--model run fix --json it -j4":  "run --model=run --json -j=4 -- fix it",
		"-C dir run --env=A=b task":      "run -C=dir --env=A=b -- task",
		"run --max-depth -1 task":        "run --max-depth=-1 -- task",
		"run task --read-only=false":     "run --read-only=false -- task",
		"resume --pick":                  "resume --pick-run --",
		"resume --pick add_a_test":       "resume --pick-run -- add_a_test",
		"resume --pick smallest":         "resume --pick=smallest --",
		"unit tests fail":                "run -- unit tests fail",
		"init the repo":                  "run -- init the repo",
		"app crashes":                    "run -- app crashes",
		"width is wrong":                 "run -- width is wrong",
		"init --image i":                 "init --image=i --",
		"init .":                         "init -- .",
		"run exec":                       "run -- exec",
		"run docter":                     "run -- docter",
		"-- doctor --json":               "run -- doctor --json",
		"--json_is_broken":               "run -- --json_is_broken",
		"review -":                       "run -- review -",
		"exec ls -l --help":              "exec -- ls -l --help",
		"--pids 50 exec --cpus 1 -- a b": "exec --pids=50 --cpus=1 -- a b",
		"exec git log -- file":           "exec -- git log -- file",
		"run task -h":                    "help run",
		"--help":                         "help",
		"--model m -h":                   "help",
		"exec --pids 50 --help":          "help exec",
		"help exec":                      "help exec",
		"check rm -rf --help":            "check -- rm -rf --help",
		"check rm_-r_x --uid 0":          "check --uid=0 -- rm_-r_x",
		"check ls --json":                "check --json -- ls",
	} {
		_, got, err := arrange(newApp(nil), words(line))
		if err != nil || strings.Join(got, "|") != strings.Join(words(want), "|") {
			t.Errorf("%q gives %q, %v; want %q", line, got, err, want)
		}
	}
}

func TestArrangeRefuses(t *testing.T) {
	for line, want := range map[string]string{
		"rnu task":              "Did you mean `nestbox run`?",
		"Doctor":                "Did you mean `nestbox doctor`?",
		"inti --test":           "Did you mean `nestbox init`?",
		"help me":               `there is no command "me"`,
		"work --moddel m":       "did you mean --model?",
		"work -x":               "has no flag -x; `nestbox run --help`",
		"clean --json":          "`nestbox clean` has no flag --json",
		"work --model":          "--model needs a value",
		"exec --memory -- true": "--memory needs a value",
		"work --json=perhaps":   `--json "perhaps": write true or false`,
	} {
		if _, got, err := arrange(newApp(nil), words(line)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %q, %v; want an error with %q", line, got, err, want)
		}
	}
}

package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"strings"
)

const largestCommand = 2 << 20

// shape is a command of the largest size, with as many of unit as fit between before and after.
type shape struct{ name, before, unit, after string }

func (s shape) write(path string) error {
	command := s.before + strings.Repeat(s.unit, (largestCommand-len(s.before+s.after))/len(s.unit)) + s.after
	line, _ := json.Marshal(map[string]string{"command": command}) // Strings always encode.
	return os.WriteFile(path, line, 0o600)
}

// rating gives `nestbox check` commands of the largest size. The costliest have just under the most parts that one may.
func (b *bench) rating() error {
	heading("Rating a command of 2 MiB; whole process of `nestbox check`")
	dir, err := b.workspace(smallWorkspace)
	if err != nil {
		return err
	}
	var slowest, largest float64
	for _, shape := range []shape{
		{"a here-document", "cat >f <<'E'\n", "a b; $c | d\n", "E\n"},
		{"a quoted text", `echo "`, "a b; \\$c\n", `" >f`},
		{"one path", "rm -r ", "a/", ""},
		{"deep paths", "rm -r", " " + strings.Repeat("a/", 2000), ""},
		{"a list in braces", "rm -r " + strings.Repeat("a/", 2000) + "{", "a,", "}"},
		{"a million comments", "", "#\n", "true"},
		{"49,000 comments", "", "#" + strings.Repeat(" a", 21) + "\n", "true"},
		{"blank lines", "", "\n", "true"},
		{"comments for a shell", "bash -c '", "# a b\n", "true'"},
		{"a million commands", "", "a;", ""},
		{"a million commands after text", "{ cat <<'E'\n" + strings.Repeat("text\n", 200_000) + "E\n", "a;", "}"},
		{"a million words", "echo ", "a ", ""},
		{"99,000 words", "echo ", strings.Repeat("a", 21) + " ", ""},
		{"32,000 removals", "", "rm pkg0/" + strings.Repeat("a", 56) + "\n", ""},
		{"32,000 writes", "", "echo >>" + strings.Repeat("a", 57) + "\n", ""},
		{"18,000 variables", "", "a=$b/" + strings.Repeat("a", 110) + "\n", ""},
		{"sums", "", ": $((" + strings.Repeat("1+", 2000) + "1))\n", ""},
	} {
		if err := errors.Join(shape.write(b.dir+"/command.json"), forgetPeakRSS()); err != nil {
			return err
		}
		out, err := b.execute(dir, nil, "sh", "-c", `exec "$0" check - <"$1"`, b.program, b.dir+"/command.json")
		if err != nil {
			return err
		}
		var rating struct{ Tier string }
		if err := json.Unmarshal([]byte(out.stdout), &rating); err != nil || rating.Tier == "" {
			return fmt.Errorf("%s has no rating: %.200s", shape.name, out.stdout)
		}
		fmt.Printf("  %-30s %5.2f s, %5.2f s of CPU, %4.0f MB, %s\n",
			shape.name, out.took.Seconds(), out.cpu.Seconds(), out.peakMB, rating.Tier)
		slowest, largest = max(slowest, out.took.Seconds()), max(largest, out.peakMB)
	}
	b.atMost("the slowest, s", slowest, 0.5)
	b.atMost("the largest peak RSS, MB", largest, 100)
	return nil
}

package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/urfave/cli/v2"

	"github.com/nestbox/nestbox/internal/app/tui"
	"github.com/nestbox/nestbox/internal/journal"
	"github.com/nestbox/nestbox/internal/journal/audit"
)

const cannotProve = "The hashes have no key: " +
	"whoever can write the file can rewrite the whole chain, or remove lines from its end.\n" +
	"Only a last hash that you kept elsewhere shows that. Nor do they prove that what was recorded is true."

const notTampering = " That is no sign of tampering, but a removed tail looks the same."

var endings = map[journal.Ending]string{
	journal.Ended:   "The run ended.",
	journal.Running: "The run is still going.",
	journal.CutOff:  "The run was cut off before its end." + notTampering,
	journal.Torn:    "The last line is torn, as by a crash." + notTampering,
}

func verifyCommand() *cli.Command {
	return &cli.Command{
		Name: "verify", Usage: "check that a run's journal has not been altered", ArgsUsage: "[RUN|FILE]",
		Description: `A journal is the record of a run, and each of its lines holds the hash of the
line before. If a line was changed, removed, inserted or moved, nestbox names
the first such line and exits with 1. FILE is a journal, events.jsonl.

The hashes are not signed. Someone who can write the file can rewrite all of it
or cut off its end, and only a copy of the last hash that you keep elsewhere
reveals that.

` + runArgumentHelp + `

Examples:
  nestbox verify
  nestbox verify --json events.jsonl`,
		Flags:  append(settingFlags(), boolFlag("json", "print the verdict as JSON")),
		Action: interruptible(verifyAction),
	}
}

func verifyAction(c *cli.Context) error {
	path, err := namedJournal(c, func(*journal.RunStart) bool { return true })
	if err != nil {
		return err
	}
	file, err := os.Open(path)
	if err != nil {
		return usageError(fmt.Errorf("cannot read the journal: %w", err))
	}
	defer file.Close()
	verdict, err := journal.Verify(file, audit.Live(file))
	switch {
	case err != nil:
		return usageError(fmt.Errorf("cannot verify %s: %w", path, err))
	case c.Bool("json"):
		err = jsonLines().Encode(verdict)
	case verdict.Intact:
		_, err = fmt.Printf("%s: the chain is intact up to line %d\n%s\nlast hash: %s\n\n%s\n",
			tui.SafeField(path), verdict.Lines, endings[verdict.Ending], cmp.Or(verdict.LastHash, "none"), cannotProve)
	default:
		fault := verdict.Fault
		_, err = fmt.Printf("%s: line %d was %s: %s\n", tui.SafeField(path), fault.Line, fault.Kind, fault.Detail)
	}
	if err == nil && !verdict.Intact {
		return exitError{code: exitFailed}
	}
	return err
}

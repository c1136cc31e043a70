package risk

import "github.com/nestbox/nestbox/internal/base/patch"

// applyPatch rates a patch that the script spells out. To replace or delete a whole file is like overwriting it with >.
// Any other change is like sed -i.
func applyPatch(c call) {
	text := c.sc.input
	if args := trim(c.args, "-"); len(args) > 0 {
		text = &args[0]
	}
	if text == nil {
		return
	}
	// A patch that does not parse changes nothing.
	edits, _ := patch.Parse([]byte(text.text))
	for _, edit := range edits {
		if edit.Action != patch.Update {
			c.r.write(literal(edit.Path), true)
		}
	}
}

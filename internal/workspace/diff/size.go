package diff

import "github.com/nestbox/nestbox/internal/workspace/snapshot"

// Size returns how much there is to review in some changes: one for each file, and one for each line that is added or
// deleted. A file that is not text has a line for every 80 bytes.
func Size(s *snapshot.Store, changes []snapshot.Change) (int64, error) {
	var size int64
	for _, sec := range pairRenames(counted(changes)) {
		row, err := measure(s, sec, false)
		if err != nil {
			return 0, err
		}
		lines := int64(row.added + row.deleted)
		if lines == 0 && sec.before.Hash != sec.after.Hash {
			lines = max(sec.before.Size, sec.after.Size) / 80
		}
		size += 1 + lines
	}
	return size, nil
}

package snapshot

// Unstored returns the removals of a tree's files whose content the store lacks. It looks only once at a directory that
// has none, so a tree that differs little from an earlier one costs little.
func (s *Store) Unstored(tree Hash) ([]Change, error) { return s.appendUnstored(nil, "", tree) }

func (s *Store) appendUnstored(found []Change, prefix string, tree Hash) ([]Change, error) {
	s.mu.Lock()
	whole := s.whole[tree]
	s.mu.Unlock()
	if whole {
		return found, nil
	}
	entries, err := s.Tree(tree)
	if err != nil {
		return nil, err
	}
	before := len(found)
	for _, e := range entries {
		if e.Kind == File && !s.Has(e.Hash) {
			found = append(found, Change{Path: prefix + e.Name, Before: e.Entry})
		} else if e.Kind == Dir {
			if found, err = s.appendUnstored(found, prefix+e.Name+"/", e.Hash); err != nil {
				return nil, err
			}
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.whole[tree] = len(found) == before
	return found, nil
}

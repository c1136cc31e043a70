// Package sorted treats sorted slices as sets.
package sorted

import (
	"cmp"
	"slices"
)

// Union returns each element of the lists once, in order. The lists need not be sorted, and are not changed.
func Union[T cmp.Ordered](lists ...[]T) []T {
	all := slices.Concat(lists...)
	slices.Sort(all)
	return slices.Compact(all)
}

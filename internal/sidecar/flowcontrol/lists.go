package flowcontrol

import "slices"

// remove takes an element out of a list, and reports whether it was there.
func remove[T comparable](list *[]T, element T) bool {
	i := slices.Index(*list, element)
	if i >= 0 {
		removeRange(list, i, i+1)
	}
	return i >= 0
}

// shift takes the first element off a list, or gives the zero value.
func shift[T any](list *[]T) (first T) {
	if len(*list) > 0 {
		first = (*list)[0]
		removeRange(list, 0, 1)
	}
	return first
}

// removeRange is slices.Delete, except that at the front, which is usual, it moves no element.
func removeRange[T any](list *[]T, from, to int) {
	if from == 0 && to < len(*list) {
		clear((*list)[:to])
		*list = (*list)[to:]
		return
	}
	*list = slices.Delete(*list, from, to)
}

package causes

// oldestFirst is a heap.Interface of records, by when their jobs ended.
type oldestFirst []*record

func (h *oldestFirst) Len() int { return len(*h) }

func (h *oldestFirst) Less(i, j int) bool { return (*h)[i].endedAt.Before((*h)[j].endedAt) }

func (h *oldestFirst) Swap(i, j int) {
	records := *h
	records[i], records[j] = records[j], records[i]
	records[i].index = i
	records[j].index = j
}

func (h *oldestFirst) Push(added any) {
	r := added.(*record)
	r.index = len(*h)
	*h = append(*h, r)
}

func (h *oldestFirst) Pop() any {
	last := len(*h) - 1
	r := (*h)[last]
	(*h)[last] = nil
	*h = (*h)[:last]
	return r
}

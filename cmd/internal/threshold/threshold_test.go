package threshold

import (
	"cmp"
	"testing"
)

func TestRecentKeepsTheLatest(t *testing.T) {
	var r Recent[int]
	const total = 2*maxSamples + 7
	for n := range total {
		r.Add(n)
	}
	kept := r.Sorted(cmp.Compare)
	if r.Total() != total || len(kept) != maxSamples || kept[0] != total-maxSamples || kept[maxSamples-1] != total-1 {
		t.Errorf("kept %d of %d, from %d", len(kept), r.Total(), kept[0])
	}
}

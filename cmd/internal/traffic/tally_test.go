package traffic

import (
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func TestFullTallyKeepsTheSumAndTheLargest(t *testing.T) {
	all := Tally[Object]{}
	all.Add(Object{1, "boss"}, Amount{1, 1000})
	for id := range world.ObjectID(2 * maxRows) {
		all.Add(Object{id + 2, "bullet"}, Amount{1, 10})
	}
	var sum Amount
	for _, a := range all {
		sum = sum.plus(a)
	}
	if len(all) > maxRows || sum != (Amount{2*maxRows + 1, 20*maxRows + 1000}) || all[Object{1, "boss"}].Bytes != 1000 {
		t.Errorf("%d rows hold %+v", len(all), sum)
	}
}

package predict

import (
	"bytes"
	"fmt"
	"time"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

const (
	// maxValue leaves room in an unreliable message for the fields around an input or a state.
	maxValue = 1000
	// maxPending caps the inputs that a client remembers, and that the host holds for it.
	maxPending = 512
	// maxBacklogBytes caps their size on the host.
	maxBacklogBytes = 8 << 10
	// runOverhead is the most that a run adds to its input.
	runOverhead = 6
)

// batch carries consecutive inputs from an owner to the host. Inputs are numbered from 1 in each epoch.
type batch struct {
	Object world.ObjectID `cbor:"1,keyasint"`
	Epoch  uint32         `cbor:"2,keyasint"`
	First  uint64         `cbor:"3,keyasint"`
	Runs   []run          `cbor:"4,keyasint"`
}

// run is one input, repeated: keys stay down for many ticks.
type run struct {
	_     struct{} `cbor:",toarray"`
	Count uint16
	Input cbor.RawMessage
}

// report tells an owner the true state. Each one is complete, so any may be lost.
type report struct {
	Object world.ObjectID `cbor:"1,keyasint"`
	// Epoch changes with the owner, when the owner restarts, and after a crash of the host.
	Epoch uint32 `cbor:"2,keyasint"`
	// Time orders the reports of one host.
	Time time.Duration `cbor:"3,keyasint"`
	// Applied is the last input that State includes. Waiting more have arrived too early.
	Applied uint64 `cbor:"4,keyasint"`
	Waiting uint16 `cbor:"5,keyasint,omitempty"`
	// Sets and Cuts count the host's calls of Set or Teleport, and of Teleport alone.
	Sets  uint32          `cbor:"6,keyasint,omitempty"`
	Cuts  uint32          `cbor:"7,keyasint,omitempty"`
	State cbor.RawMessage `cbor:"8,keyasint"`
}

func encode[T any](v T) ([]byte, error) {
	data, err := codec.Marshal(v)
	if err == nil && len(data) > maxValue {
		err = fmt.Errorf("%w: %d bytes, and the limit is %d", p2pnet.ErrTooLarge, len(data), maxValue)
	}
	return data, err
}

// recode returns v's encoding, and what that decodes to.
func recode[T any](v T) (data []byte, decoded T, err error) {
	data, err = encode(v)
	if err == nil {
		err = codec.Unmarshal(data, &decoded)
	}
	return data, decoded, err
}

// packer cuts a series of inputs into batches that each fit a message.
type packer struct {
	batches []batch
	size    int // of the last batch's runs
}

func (p *packer) add(number uint64, input []byte) {
	if len(p.batches) > 0 {
		b := &p.batches[len(p.batches)-1]
		if last := &b.Runs[len(b.Runs)-1]; bytes.Equal(last.Input, input) {
			last.Count++
			return
		}
		p.size += len(input) + runOverhead
		if p.size <= maxValue {
			b.Runs = append(b.Runs, run{Count: 1, Input: input})
			return
		}
	}
	p.batches, p.size = append(p.batches, batch{First: number, Runs: []run{{Count: 1, Input: input}}}), len(input)+runOverhead
}

// backlog holds the inputs that the host has received and not yet applied, still encoded.
type backlog struct {
	inputs [][]byte
	bytes  int
}

// take adds the inputs of b that follow without a gap, as far as there is room; the
// owner sends the rest again. applied numbers the input before the backlog's first.
func (q *backlog) take(b batch, applied uint64) {
	number := b.First
	for _, r := range b.Runs {
		wanted := applied + uint64(len(q.inputs)) + 1
		if number > wanted {
			return
		}
		for number += uint64(r.Count); wanted < number; wanted++ {
			if len(q.inputs) >= maxPending || q.bytes+len(r.Input) > maxBacklogBytes {
				return
			}
			q.inputs, q.bytes = append(q.inputs, r.Input), q.bytes+len(r.Input)
		}
	}
}

func (q *backlog) next() []byte {
	input := q.inputs[0]
	q.inputs[0] = nil
	q.inputs, q.bytes = q.inputs[1:], q.bytes-len(input)
	return input
}

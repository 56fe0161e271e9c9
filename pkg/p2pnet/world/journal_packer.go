package world

import (
	"encoding/binary"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

const (
	// maxJournalMessage bounds one message of packed motion.
	maxJournalMessage = 32 << 10
	notedSampleSize   = 5*8 + 4 + 1
)

// notedSample is a sample that waits to be packed, or word that its object has gone.
type notedSample struct {
	id ObjectID
	delta.Sample
	gone bool
}

func (s *notedSample) appendTo(b []byte) []byte {
	for _, n := range [...]int64{int64(s.id), s.Millis, s.Pos[0], s.Pos[1], s.Pos[2]} {
		b = binary.LittleEndian.AppendUint64(b, uint64(n))
	}
	var state byte
	if s.gone {
		state = 'g'
	} else if s.Rest {
		state = 'r'
	}
	return append(binary.LittleEndian.AppendUint32(b, s.Rot), state)
}

func readNotedSample(b []byte) notedSample {
	word := func(i int) int64 { return int64(binary.LittleEndian.Uint64(b[8*i:])) }
	state := b[notedSampleSize-1]
	return notedSample{ObjectID(word(0)), delta.Sample{
		Millis: word(1), Pos: [...]int64{word(2), word(3), word(4)}, Rot: binary.LittleEndian.Uint32(b[5*8:]), Rest: state == 'r',
	}, state == 'g'}
}

// motionPacker writes a journal's samples in the compact encoding, as if to a receiver that acknowledges each message at once.
// It shares nothing with the world, so it can pack a whole second at a time, with its trails in the processor's cache.
type motionPacker struct {
	source  delta.Source
	encoder *delta.Encoder
	trails  map[ObjectID]*delta.Trail
	made    int // trails since the restart, those of objects that have gone included
	due     delta.Due
}

// restart begins for a reader that has no baselines.
func (p *motionPacker) restart() {
	if p.trails == nil {
		p.trails = map[ObjectID]*delta.Trail{}
	}
	p.encoder, p.made = delta.NewEncoder(0), len(p.trails)
}

// pack takes noted samples in the order of their ids.
func (p *motionPacker) pack(noted []byte, emit func([]byte)) {
	p.due.Reset(&p.source)
	for ; len(noted) > 0; noted = noted[notedSampleSize:] {
		s := readNotedSample(noted)
		trail := p.trails[s.id]
		if trail == nil {
			trail = new(delta.Trail)
			p.trails[s.id], p.made = trail, p.made+1
		}
		if s.gone {
			trail.Release()
			delete(p.trails, s.id)
			continue
		}
		p.source.Add(trail, s.Sample)
		p.due.Add(uint64(s.id), trail)
	}
	for from := 0; from < p.due.Len(); {
		if p.made > maxFromHost { // the reader keeps no baselines for so many
			_ = p.encoder.Acknowledge(nil)
		}
		data, count := p.encoder.Write(&p.due, from, maxJournalMessage)
		from += count
		emit(data)
		_ = p.encoder.Acknowledge([]byte{data[0], data[1], 0}) // its number, and that none is missing
	}
}

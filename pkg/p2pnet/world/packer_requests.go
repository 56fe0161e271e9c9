package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
)

// maxPackedRequest is the size, as CBOR, above which a client's message travels alone. It bounds what
// a few bytes from a client can expand to, and a larger message is mostly values, which gain little.
const maxPackedRequest = 1024

// requestPacker turns a client's messages into batches, and on the host turns those back. It serves one link.
// Both ends keep the messages as CBOR, since any of them may have to be repeated to a host of the first release.
type requestPacker struct {
	encoder *delta.ChangeEncoder
	known   delta.KnownForms
	decoder delta.ChangeDecoder

	indexes []int  // of the changes in the open batch
	batch   []byte // scratch
}

func newRequestPacker(limit int) *requestPacker {
	return &requestPacker{encoder: delta.NewChangeEncoder(limit)}
}

func (p *requestPacker) Pack(payloads [][]byte, send func([]byte)) {
	for _, data := range payloads {
		if !p.describe(data) {
			p.flush(send)
			send(data)
			continue
		}
		if p.encoder.Full() {
			p.flush(send)
		}
		p.indexes = append(p.indexes, p.encoder.Add())
	}
	p.flush(send)
}

// describe hands a message to the encoder, and reports false if it cannot be in a batch.
func (p *requestPacker) describe(data []byte) bool {
	if len(data) > maxPackedRequest {
		return false
	}
	m, err := decodeMessage(data)
	return err == nil && m.hasCompactForm() && p.encoder.Describe(func(f *delta.Fields) { m.fields(f, 0) })
}

func (p *requestPacker) flush(send func([]byte)) {
	if len(p.indexes) > 0 {
		p.batch = p.encoder.AppendBatch(p.batch[:0], p.indexes, []*delta.KnownForms{&p.known})
		send(p.batch)
		p.indexes = p.indexes[:0]
		p.encoder.Reset()
	}
}

func (p *requestPacker) Unpack(packed []byte, deliver func([]byte) error) error {
	if !delta.IsBatch(packed) {
		return deliver(packed)
	}
	messages, err := decodeChanges(&p.decoder, packed)
	for i := 0; i < len(messages) && err == nil; i++ {
		data := messages[i].encode()
		if len(data) > maxPackedRequest {
			return fmt.Errorf("%w: a message in a client's batch has %d bytes, and may have %d", p2pnet.ErrTooLarge, len(data), maxPackedRequest)
		}
		err = deliver(data)
	}
	return err
}

package delta

const timeOrder = 4 // of the Golomb code for a difference of times

// context is what a sample is coded against besides its baselines: the samples before it in its message.
type context struct {
	id                 uint64
	head               head
	posWidth, rotWidth typicalWidth
}

func newContext(round uint16) context {
	return context{head: head{round: round}, posWidth: firstWidth, rotWidth: firstWidth}
}

// sampleWriter writes the samples of one message.
type sampleWriter struct {
	bitWriter
	context
}

// add writes a sample unless that would make the buffer longer than limit bytes. After that, only finish may be called.
func (w *sampleWriter) add(id uint64, c *coding, limit uint) bool {
	size, pending, used := len(w.data), w.pending, w.used
	if first := w.id == 0; first || id != w.id+1 || c.head != w.head || c.irregular {
		w.putHead(id, c, first)
	} else {
		w.put(1, 1)
	}
	w.id = id
	if c.flags&axisParts != 0 {
		w.posWidth.put(&w.bitWriter, c.posWidth)
	}
	if c.flags&rotPart != 0 {
		w.rotWidth.put(&w.bitWriter, c.rotWidth)
	}
	for i := range c.body.last + 1 {
		w.put(c.body.values[i], uint(c.body.widths[i]))
	}
	if uint(w.size()) > limit {
		w.data, w.pending, w.used = w.data[:size], pending, used
		return false
	}
	return true
}

func (w *sampleWriter) putHead(id uint64, c *coding, first bool) {
	w.put(0, 1)
	w.putNumber(id-w.id-1, 0)
	w.putFlag(c.irregular)
	if c.irregular {
		w.put(uint64(c.flags), partBits+1)
	}
	if first {
		w.head.millis = c.since
	}
	w.putFlag(c.head != w.head)
	if c.head == w.head {
		return
	}
	w.putNumber(foldSign(int64(int16(c.head.round-w.head.round))), 0)
	for i, gap := range c.head.gaps {
		w.putNumber(foldSign(int64(gap)-int64(w.head.gaps[i])), 0)
	}
	w.putFlag(c.head.millis != w.head.millis)
	if c.head.millis != w.head.millis {
		w.putNumber(foldSign(c.head.millis-w.head.millis), timeOrder)
	}
	w.head = c.head
}

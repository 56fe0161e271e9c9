package delta

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
)

const (
	// batchMark starts a batch. No CBOR item starts with it.
	batchMark = 0xff

	maxBatchChanges = 512
	maxExpanded     = 1 << 20  // bytes that the changes of one batch take when they are read
	usualBatch      = 32 << 10 // the weight at which a batch is closed, since none of it can be read until all has arrived
	maxForms        = 2048
	maxFormSize     = 2048

	// changeOverhead is the most that a batch adds to a change's form and arguments, apart from its counters.
	changeOverhead = 16
)

// The top three bits of a change's first byte are the place of its form among the recent ones, or one of these.
const (
	recentForms = 6
	headNumber  = 6 // the form's number follows
	headRun     = 7 // the low bits count changes that are as predicted, and have no first byte

	headShift = 5
	maxRun    = 1 << headShift
	// The low bits of any other head start the difference between ids.
	idBits    = 4
	idHasMore = 1 << idBits
)

// ErrBadBatch means a batch that cannot be read.
var ErrBadBatch = errors.New("malformed batch of changes")

// IsBatch tells a batch from a CBOR message.
func IsBatch(data []byte) bool { return len(data) > 0 && data[0] == batchMark }

// changeHead is what a batch says of a change before its arguments.
type changeHead struct {
	form   int
	idStep uint64
}

// batchHistory is what both ends know of the earlier changes in a batch.
type batchHistory struct {
	batch  uint64
	forms  []formHistory // by number
	last   int           // the last change's form, or -1
	recent [recentForms]int
	oldest int // in recent
	ids    [IDSeries]uint64
}

type formHistory struct {
	batch    uint64     // the rest counts only in this one
	next     changeHead // what followed it last time; the form is -1 if nothing has
	counters [maxCounters]uint64
}

func (h *batchHistory) begin() {
	*h = batchHistory{batch: h.batch + 1, forms: h.forms, last: -1}
	for i := range h.recent {
		h.recent[i] = -1
	}
}

// predicted returns the head that the next change has if the batch is repeating itself.
func (h *batchHistory) predicted() changeHead {
	if h.last < 0 {
		return changeHead{form: -1}
	}
	return h.forms[h.last].next
}

// note adds a change, and returns the history of its form.
func (h *batchHistory) note(head changeHead) *formHistory {
	if h.last >= 0 {
		h.forms[h.last].next = head
	}
	h.last = head.form
	if !slices.Contains(h.recent[:], head.form) {
		h.recent[h.oldest], h.oldest = head.form, (h.oldest+1)%recentForms
	}
	for len(h.forms) <= head.form {
		h.forms = append(h.forms, formHistory{})
	}
	past := &h.forms[head.form]
	if past.batch != h.batch {
		*past = formHistory{batch: h.batch, next: changeHead{form: -1}}
	}
	return past
}

// KnownForms is the set of forms that one recipient has been sent. The zero value has none.
type KnownForms struct {
	edition uint64
	set     formSet
}

type formSet [maxForms / 64]uint64

// ChangeEncoder makes batches. Changes are added once, and each recipient's batch is a selection of them.
// Forms have the same numbers for all recipients, so those who get the same changes can share a batch.
type ChangeEncoder struct {
	limit   int
	numbers map[string]int
	forms   []string
	edition uint64 // counts the times that the numbers were used up and given out afresh

	fields  Fields
	form    []byte // of the change in fields, with its flags
	changes []addedChange
	args    []byte
	weight  int
	history batchHistory
}

type addedChange struct {
	form, series int
	id           uint64
	start, end   int // of its arguments
	counters     [maxCounters]counter
	counterCount int
}

// NewChangeEncoder returns an encoder whose batches take at most limit bytes.
func NewChangeEncoder(limit int) *ChangeEncoder {
	return &ChangeEncoder{limit: min(limit, maxExpanded), numbers: map[string]int{}}
}

// Describe takes the next change apart, and reports false if it is too large for any batch.
func (e *ChangeEncoder) Describe(describe func(*Fields)) bool {
	f := &e.fields
	*f = Fields{form: f.form[:0], args: f.args[:0]}
	describe(f)
	e.form = append(binary.AppendUvarint(e.form[:0], f.flags), f.form...)
	return len(e.form) <= maxFormSize && e.nextWeight() <= e.limit
}

// nextWeight bounds both what the described change adds to a batch and what it expands to.
func (e *ChangeEncoder) nextWeight() int {
	f := &e.fields
	return changeOverhead + len(e.form) + len(f.args) + f.counterCount*binary.MaxVarintLen64 + f.expanded
}

// Full reports whether the changes so far must be sent, and the encoder Reset, before the described one is added.
func (e *ChangeEncoder) Full() bool {
	return len(e.changes) == maxBatchChanges || len(e.changes) > 0 && e.weight+e.nextWeight() > min(e.limit, usualBatch)
}

// Add adds the described change, and returns its index.
func (e *ChangeEncoder) Add() int {
	number, ok := e.numbers[string(e.form)]
	if !ok {
		number, e.forms = len(e.forms), append(e.forms, string(e.form))
		e.numbers[e.forms[number]] = number
	}
	f, start := &e.fields, len(e.args)
	e.args, e.weight = append(e.args, f.args...), e.weight+e.nextWeight()
	e.changes = append(e.changes, addedChange{number, f.series, f.id, start, len(e.args), f.counters, f.counterCount})
	return len(e.changes) - 1
}

// Reset forgets the changes that were added.
func (e *ChangeEncoder) Reset() {
	e.changes, e.args, e.weight = e.changes[:0], e.args[:0], 0
	if len(e.forms) > maxForms-maxBatchChanges {
		clear(e.numbers)
		e.forms, e.edition = nil, e.edition+1
	}
}

// AppendBatch appends the batch of the changes with those indexes. It must then be delivered to each of the recipients.
func (e *ChangeEncoder) AppendBatch(dst []byte, indexes []int, to []*KnownForms) []byte {
	known := e.knownToAll(to)
	h := &e.history
	h.begin()
	dst = append(dst, batchMark)
	runAt, run := 0, 0
	for _, i := range indexes {
		c := &e.changes[i]
		head := changeHead{c.form, c.id - h.ids[c.series]}
		h.ids[c.series] = c.id
		switch {
		case head != h.predicted():
			dst, run = e.appendHead(dst, head, &known), 0
		case run == 0 || run == maxRun:
			dst, runAt, run = append(dst, headRun<<headShift), len(dst), 1
		default:
			dst[runAt]++
			run++
		}
		dst = c.appendArgs(dst, e.args[c.start:c.end], h.note(head))
	}
	for _, k := range to {
		for i, word := range known {
			k.set[i] |= word
		}
	}
	return dst
}

func (e *ChangeEncoder) knownToAll(to []*KnownForms) (known formSet) {
	for i := range known {
		known[i] = ^uint64(0)
	}
	for _, k := range to {
		if k.edition != e.edition {
			*k = KnownForms{edition: e.edition}
		}
		for i, word := range k.set {
			known[i] &= word
		}
	}
	return known
}

func (e *ChangeEncoder) appendHead(dst []byte, head changeHead, known *formSet) []byte {
	place := slices.Index(e.history.recent[:], head.form)
	if place < 0 {
		place = headNumber
	}
	step := foldStep(head.idStep)
	if first := byte(place<<headShift) | byte(step%idHasMore); step < idHasMore {
		dst = append(dst, first)
	} else {
		dst = binary.AppendUvarint(append(dst, first|idHasMore), step>>idBits)
	}
	if place != headNumber {
		return dst
	}
	word, bit := &known[head.form/64], uint64(1)<<(head.form%64)
	if *word&bit != 0 {
		return binary.AppendUvarint(dst, uint64(head.form)<<1)
	}
	*word |= bit
	form := e.forms[head.form]
	dst = binary.AppendUvarint(dst, uint64(head.form)<<1|1)
	return append(binary.AppendUvarint(dst, uint64(len(form))), form...)
}

func (c *addedChange) appendArgs(dst, args []byte, past *formHistory) []byte {
	done := 0
	for i, n := range c.counters[:c.counterCount] {
		dst = binary.AppendUvarint(append(dst, args[done:n.at]...), foldStep(n.value-past.counters[i]))
		done, past.counters[i] = n.at, n.value
	}
	return append(dst, args[done:]...)
}

// ChangeDecoder reads all the batches of one sender, in order. The zero value is ready for the first.
type ChangeDecoder struct {
	forms   [][]byte // by number
	history batchHistory
	fields  Fields
}

// Read calls describe for each change of a batch. After an error, none of them may be used.
func (d *ChangeDecoder) Read(batch []byte, describe func(*Fields)) error {
	if !IsBatch(batch) {
		return ErrBadBatch
	}
	h, f := &d.history, &d.fields
	h.begin()
	*f = Fields{reading: true, args: batch[1:], history: h, value: f.value}
	defer func() { f.args = nil }()
	for count, run := 0, 0; run > 0 || len(f.args) > 0; count++ {
		if run == 0 && f.args[0]>>headShift == headRun {
			run, f.args = int(f.args[0]%maxRun)+1, f.args[1:]
		}
		head := h.predicted()
		if run > 0 {
			run--
		} else {
			head = d.readHead()
		}
		if f.failed || head.form < 0 || head.form >= len(d.forms) || d.forms[head.form] == nil {
			return fmt.Errorf("%w: change %d has no known form", ErrBadBatch, count)
		}
		f.form, f.id, f.past, f.flagCount, f.counterCount = d.forms[head.form], head.idStep, h.note(head), 0, 0
		f.expanded += len(f.form)
		f.flags = f.takeUvarint(&f.form)
		describe(f)
		switch {
		case count == maxBatchChanges || f.expanded > maxExpanded:
			return fmt.Errorf("%w: it has over %d changes or %d bytes", ErrBadBatch, maxBatchChanges, maxExpanded)
		case f.failed || len(f.form) > 0 || f.flags>>f.flagCount != 0:
			return fmt.Errorf("%w: change %d does not match its form", ErrBadBatch, count)
		}
	}
	return nil
}

func (d *ChangeDecoder) readHead() changeHead {
	f := &d.fields
	first := f.takeFixed(&f.args, 1)
	step := first % idHasMore
	if first&idHasMore != 0 {
		step |= f.takeUvarint(&f.args) << idBits
	}
	if place := first >> headShift; place != headNumber {
		return changeHead{d.history.recent[place], unfoldStep(step)}
	}
	n := f.takeCount(&f.args, 2*maxForms-1)
	number := n >> 1
	if n&1 != 0 {
		for len(d.forms) <= number {
			d.forms = append(d.forms, nil)
		}
		d.forms[number] = bytes.Clone(f.take(&f.args, f.takeCount(&f.args, maxFormSize)))
	}
	return changeHead{number, unfoldStep(step)}
}

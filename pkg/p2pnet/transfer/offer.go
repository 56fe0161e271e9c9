package transfer

import "io"

// Offer is an incoming transfer that waits for the game's answer. The first answer counts, and
// one to an offer that the sender has withdrawn does nothing. [Manager.OnDone] reports the result.
type Offer struct {
	*Transfer
	in *incoming
}

// SaveIn accepts the content as a new file in dir, which is made if need be. [Transfer.Path] then names the file.
//
// The file gets the transfer's name, made safe and numbered so that it replaces nothing, and appears only once it is
// whole and checked. If such a file has this content already, nothing is sent. Until then the content is in a hidden file.
// That outlasts an interruption for a week, and any later transfer of the same content to dir goes on from it.
func (o *Offer) SaveIn(dir string) {
	if o.in.undecided() {
		o.in.accept(&folder{dir: dir, name: safeName(o.name), size: o.size, sum: o.sum})
	}
}

// Accept writes the content to w, in order and on another goroutine. Use what was written only once the transfer is
// done without an error. By then the last write has returned, unless the end of the session cut the transfer short.
func (o *Offer) Accept(w io.Writer) {
	if o.in.undecided() {
		o.in.accept(stream{w})
	}
}

// Have says that this peer has content with that [Transfer.Sum] already. The transfer succeeds, and nothing is sent.
func (o *Offer) Have() {
	if o.in.undecided() {
		o.skipped = o.size
		o.finish(nil)
	}
}

// Refuse ends the transfer with [ErrRefused]. The sender sees the reason, which may be empty.
func (o *Offer) Refuse(reason string) {
	if o.in.undecided() {
		o.finish(&refusal{reason: reason})
	}
}

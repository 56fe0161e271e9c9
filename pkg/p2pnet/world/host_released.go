package world

// releasedFeed serves clients of the first release, which know nothing of parents. It sends them an attached
// object's pose in the world, also when only an ancestor has moved.
type releasedFeed struct{ *feed }

// carriedSample returns o's latest sample for such a client.
func (o *Object) carriedSample() Sample {
	s := o.worldSample(o.latest)
	s.Time = max(s.Time, o.link.carriedTime)
	return s
}

func (rf *releasedFeed) releasedFollowers(o *Object) []*viewer {
	return rf.interest.appendViewers(nil, o, func(v *viewer) bool { return !v.addressee.compact && v.follows(o) })
}

// streamCarried follows the packing of o's own sample.
func (rf *releasedFeed) streamCarried(o *Object) {
	repack := func(o *Object) {
		sample := streamed{id: o.id, tag: o.tag(), Sample: o.carriedSample()}.rounded()
		o.packed, o.packedMillis = appendSample(o.packed[:0], o.id, sample), sample.Millis
	}
	repack(o)
	o.eachDescendant(func(d *Object) {
		to := rf.releasedFollowers(d)
		if len(to) > 0 {
			repack(d)
		}
		for _, v := range to {
			if v.catchUp == nil {
				v.offer(d, rf.now)
			}
		}
	})
}

// sendCarried sends o's exact pose in the world, with that many more teleports than it has made.
func (rf *releasedFeed) sendCarried(o *Object, moreCuts uint32) {
	to := rf.releasedFollowers(o)
	for _, v := range to {
		o.waitingAt.remove(v.slot)
	}
	if len(to) > 0 {
		p := placement{sample: o.carriedSample(), cuts: o.cuts + moreCuts}
		rf.send(p.message(opPose, o.id, o.traits.Epoch), to...)
	}
}

// sendDescendants follows a reliable pose of o's.
func (rf *releasedFeed) sendDescendants(o *Object) {
	o.eachDescendant(func(d *Object) { rf.sendCarried(d, 0) })
}

// cutDescendants makes o's descendants jump with its teleport. Any change in the count of teleports
// is a jump, and the pose that follows this one puts the count right again.
func (rf *releasedFeed) cutDescendants(o *Object) {
	const unseenInTag = 8
	o.eachDescendant(func(d *Object) { rf.sendCarried(d, unseenInTag) })
}

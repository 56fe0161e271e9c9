package voicechat

import (
	"fmt"
	"slices"
	"sync"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/voice"
)

// opusPause is for how many frames a speaker gives up Opus after noOpusEvent.
const opusPause = 250

// A channel is one that this player has joined. It does not change.
type channel struct {
	wishedChannel
	filters []func() voice.Filter
}

// A member is what this player has asked of the host, and what the host has granted.
// Only the player keeps its wish for good, so a new host needs nothing from the old one.
type member struct {
	sender    *voice.Sender
	wantsOpus bool

	mu        sync.Mutex
	channels  []*channel
	lastID    channelID
	talk      []string
	muted     []p2pnet.PeerID
	noSound   bool
	told      bool // the host has been sent the present wish
	answered  bool // the present host has sent a grant, so it understands bundles
	grant     grant
	opusPause int // frames left
}

func newMember(sender *voice.Sender, codec voice.Codec) *member {
	m := &member{sender: sender, wantsOpus: codec == voice.Opus, talk: []string{Proximity}}
	m.chooseCodec()
	return m
}

func (m *member) index(name string) int {
	return slices.IndexFunc(m.channels, func(ch *channel) bool { return ch.Name == name })
}

func notJoined(name string) error {
	return fmt.Errorf("%w: you have not joined a channel %.40q", p2pnet.ErrBadName, name)
}

func (m *member) join(name string, filters []func() voice.Filter) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	filters = slices.DeleteFunc(slices.Clone(filters), func(f func() voice.Filter) bool { return f == nil })
	if i := m.index(name); i >= 0 {
		m.channels[i] = &channel{m.channels[i].wishedChannel, filters}
		return nil
	}
	if len(m.channels) == maxChannels {
		return fmt.Errorf("%w: a player can be in %d channels", p2pnet.ErrLimit, maxChannels)
	}
	m.lastID++
	m.channels, m.told = append(m.channels, &channel{wishedChannel{m.lastID, name}, filters}), false
	m.chooseCodec()
	return nil
}

func (m *member) leave(name string) error {
	if err := checkName(name); err != nil {
		return err
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	i := m.index(name)
	if i < 0 {
		return notJoined(name)
	}
	m.channels, m.told = slices.Delete(m.channels, i, i+1), false
	return nil
}

func (m *member) talkOn(names []string) error {
	m.mu.Lock()
	defer m.mu.Unlock()
	var talk []string
	for _, name := range names {
		if name != Proximity && m.index(name) < 0 {
			return notJoined(name)
		}
		if !slices.Contains(talk, name) {
			talk = append(talk, name)
		}
	}
	m.talk = talk
	m.chooseCodec()
	return nil
}

func (m *member) setNoSound(noSound bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if noSound != m.noSound {
		m.noSound, m.told = noSound, false
	}
}

func (m *member) setMuted(ids []p2pnet.PeerID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if !slices.Equal(ids, m.muted) {
		m.muted, m.told = slices.Clone(ids), false
	}
}

// takeWish returns the wish if the host has yet to be told.
func (m *member) takeWish() (w wish, due bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.told {
		return w, false
	}
	m.told = true
	w = wish{Muted: m.muted, NoSound: m.noSound, Opus: voice.Opus.Available()}
	for _, ch := range m.channels {
		w.Channels = append(w.Channels, ch.wishedChannel)
	}
	return w, true
}

func (m *member) tellAgain() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.told = false
}

// changeHost keeps the channels until the new host answers, if it can, so that the game does not see them come and go.
func (m *member) changeHost(hasChannels bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.answered, m.grant.Opus = false, nil
	if !hasChannels {
		m.grant.Channels = nil
	}
	m.chooseCodec()
}

func (m *member) takeGrant(g grant) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.grant, m.answered, m.opusPause = g, true, 0
	m.chooseCodec()
}

func (m *member) pauseOpus() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.opusPause = opusPause
	m.chooseCodec()
}

// admitted lists the channels that the host has let this player into.
func (m *member) admitted() (names []string) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, ch := range m.channels {
		if slices.Contains(m.grant.Channels, ch.ID) {
			names = append(names, ch.Name)
		}
	}
	return names
}

// find returns a channel that the host has let this player into, or nil.
func (m *member) find(id channelID) *channel {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, ch := range m.channels {
		if ch.ID == id && slices.Contains(m.grant.Channels, id) {
			return ch
		}
	}
	return nil
}

// nextFrame appends the channels for the frame that is being sent, and reports whether the host understands bundles.
func (m *member) nextFrame(ids []channelID) (_ []channelID, bundles bool) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.opusPause > 0 {
		m.opusPause--
		m.chooseCodec()
	}
	return m.appendTalk(ids), m.answered
}

func (m *member) appendTalk(ids []channelID) []channelID {
	for _, name := range m.talk {
		if name == Proximity {
			ids = append(ids, proximityID)
		} else if i := m.index(name); i >= 0 {
			ids = append(ids, m.channels[i].ID)
		}
	}
	return ids
}

// chooseCodec uses Opus only while everyone who could hear this player decodes it. The caller holds the lock.
func (m *member) chooseCodec() {
	if !m.wantsOpus {
		return
	}
	var space [maxChannels + 1]channelID
	codec := voice.Opus
	if m.opusPause > 0 || slices.ContainsFunc(m.appendTalk(space[:0]), func(id channelID) bool { return !slices.Contains(m.grant.Opus, id) }) {
		codec = voice.ADPCM
	}
	_ = m.sender.SetCodec(codec) // NewSender has accepted Opus
}

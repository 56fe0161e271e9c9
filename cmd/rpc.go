package cmd

import (
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
)

// libraryPrefix starts the names of the events that the library and the console use themselves.
const libraryPrefix = "p2pnet."

func checkRPCName(name string) error {
	switch {
	case name == "" || len(name) > p2pnet.MaxName || !utf8.ValidString(name):
		return fmt.Errorf("an event's name must be 1 to %d bytes of UTF-8", p2pnet.MaxName)
	case strings.HasPrefix(name, libraryPrefix):
		return fmt.Errorf("names that start with %q belong to the library", libraryPrefix)
	}
	return nil
}

var channelNames = []string{"reliable", "unreliable", "sequenced"}

func channelNamed(name string) (p2pnet.Channel, error) {
	for _, channel := range []p2pnet.Channel{p2pnet.ReliableOrdered, p2pnet.Unreliable, p2pnet.UnreliableSequenced} {
		if strings.EqualFold(name, channel.String()) {
			return channel, nil
		}
	}
	return 0, errors.New("expected reliable, unreliable or sequenced")
}

// A recipient is all, others, host or a peer's id. The zero value is the host.
type recipient struct {
	target p2pnet.Target
	peer   p2pnet.PeerID
	group  bool
}

func parseRecipient(text string) (recipient, error) {
	switch strings.ToLower(text) {
	case "all":
		return recipient{target: p2pnet.ToAll, group: true}, nil
	case "others":
		return recipient{target: p2pnet.ToOthers, group: true}, nil
	case "host":
		return recipient{target: p2pnet.ToHost}, nil
	}
	id, err := strconv.ParseUint(text, 10, 32)
	if err != nil || id == 0 {
		return recipient{}, errors.New("expected all, others, host or a peer's id")
	}
	return recipient{target: p2pnet.To(p2pnet.PeerID(id)), peer: p2pnet.PeerID(id)}, nil
}

func (r *recipient) UnmarshalText(text []byte) (err error) {
	*r, err = parseRecipient(string(text))
	return err
}

// dataFields show a payload in the most readable of three forms.
type dataFields struct {
	Value      json.RawMessage `json:"value,omitempty"`
	ValueCBOR  []byte          `json:"value_cbor,omitempty"`
	Data       *string         `json:"data,omitempty"`
	DataBase64 []byte          `json:"data_base64,omitempty"`
}

func describeData(payload p2pnet.Payload) dataFields {
	if payload.Typed {
		if value, err := valueOf(payload.Data); err == nil {
			return dataFields{Value: value, ValueCBOR: exactCBOR(payload.Data, value)}
		}
		if checkCBOR(payload.Data) == nil {
			return dataFields{ValueCBOR: payload.Data, DataBase64: payload.Data}
		}
	} else if utf8.Valid(payload.Data) {
		return dataFields{Data: new(string(payload.Data))}
	}
	return dataFields{DataBase64: payload.Data}
}

// String is the whole payload: JSON, text or hexadecimal.
func (d dataFields) String() string {
	switch {
	case d.Value != nil:
		return string(d.Value)
	case d.Data != nil:
		return *d.Data
	}
	return fmt.Sprintf("%x", d.DataBase64)
}

// preview keeps a large payload from flooding a screen.
func (d dataFields) preview(bytes int) ui.Text {
	const longest = 200
	text := d.String()
	if utf8.RuneCountInString(text) <= longest && d.DataBase64 == nil {
		return ui.Escape(text)
	}
	return ui.Sprintf("%s %s", ui.Sprintf("%.*s", longest, text).Cut(40), ui.Dim("("+ui.Count(bytes, "byte")+")"))
}

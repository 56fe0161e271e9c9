package events

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// Transfer says how far a file has got, at either end. The last one of a file is Done.
type Transfer struct {
	Peer     p2pnet.PeerID `json:"peer"`
	Name     string        `json:"name"`
	Bytes    int64         `json:"bytes"`
	Total    int64         `json:"total"`
	Skipped  int64         `json:"skipped"`
	Incoming bool          `json:"incoming"`
	Done     bool          `json:"done"`
	Error    string        `json:"error,omitempty"`

	Milestone bool `json:"-"` // progress that is worth a line to a person
	Answered  bool `json:"-"` // the console line that sent it fails with the same error
}

// File says that a received file is whole and checked.
type File struct {
	From  p2pnet.PeerID `json:"from"`
	Name  string        `json:"name"`
	Path  string        `json:"path"`
	Bytes int64         `json:"bytes"`
}

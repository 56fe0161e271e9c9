package events

import "github.com/p2pnet/p2pnet/pkg/p2pnet"

// Call is another peer's call, for the program to answer.
type Call struct {
	Call  uint64        `json:"call"`
	Name  string        `json:"name"`
	From  p2pnet.PeerID `json:"from"`
	Lane  p2pnet.Lane   `json:"lane"`
	Bytes int           `json:"bytes"`
	Payload
}

// Reply is the answer to a call that a console line has made. A JSON command has it in its OK.
type Reply struct {
	Name  string        `json:"name"`
	From  p2pnet.PeerID `json:"from"`
	Bytes int           `json:"bytes"`
	Payload
}

// Applicant asks the program whether someone may join. The payload is what the joiner shows.
type Applicant struct {
	Call    uint64 `json:"call"`
	Name    string `json:"name"`
	Key     string `json:"key"`
	Tool    bool   `json:"tool"`
	Address string `json:"address"`
	Payload
}

// Offer asks the program whether to accept a file.
type Offer struct {
	Call   uint64        `json:"call"`
	From   p2pnet.PeerID `json:"from"`
	Name   string        `json:"name"`
	Bytes  int64         `json:"bytes"`
	SHA256 string        `json:"sha256"`
}

// Save asks the program for a provider's state.
type Save struct {
	Call uint64        `json:"call"`
	Name string        `json:"name"`
	Peer p2pnet.PeerID `json:"peer"` // 0 for files and heirs
	Full bool          `json:"full"`
}

// Load gives the program a provider's state.
type Load struct {
	Name   string `json:"name"`
	Source string `json:"source"`
	Bytes  int    `json:"bytes"`
	Payload
}

// Expired says that a question went unanswered for too long, and was refused.
type Expired struct {
	Call uint64 `json:"call"`
}

func (Call) name() string      { return "call" }
func (Reply) name() string     { return "reply" }
func (Applicant) name() string { return "applicant" }
func (Offer) name() string     { return "offer" }
func (Save) name() string      { return "save" }
func (Load) name() string      { return "load" }
func (Expired) name() string   { return "expired" }

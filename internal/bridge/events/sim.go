package events

// Sim says that a command has changed this peer's simulated link.
type Sim struct {
	Sim string `json:"sim"`
}

func (Sim) name() string { return "sim" }

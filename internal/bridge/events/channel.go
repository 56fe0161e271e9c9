package events

// Channel says that the host has let this player into a voice channel, or that it is no longer in it.
type Channel struct {
	Name string `json:"name"`
	On   bool   `json:"on"`
}

package events

// ScriptLine says that a line of --script has finished, or later that work which it began has failed.
type ScriptLine struct {
	Line  int    `json:"line"`
	Error string `json:"error,omitempty"`
}

func (ScriptLine) name() string { return "script_line" }

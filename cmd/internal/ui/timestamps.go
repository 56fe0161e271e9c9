package ui

import (
	"bytes"
	"encoding/json"
	"fmt"
	"time"
)

const timeLayout = "2006-01-02T15:04:05.000Z07:00"

// stampText puts the time in front of each line.
func stampText(text []byte) (stamped []byte) {
	prefix := time.Now().AppendFormat(nil, timeLayout+" ")
	for line := range bytes.Lines(text) {
		stamped = append(append(stamped, prefix...), line...)
	}
	return stamped
}

// stampEvent adds the member "time" to an event that lacks it.
func stampEvent(line []byte) []byte {
	var own struct {
		Time json.RawMessage `json:"time"`
	}
	if bytes.Contains(line, []byte(`"time":`)) && json.Unmarshal(line, &own) == nil && own.Time != nil {
		return line
	}
	return fmt.Appendf(bytes.TrimSuffix(line, []byte("}\n")), `,"time":%q}`+"\n", time.Now().Format(timeLayout))
}

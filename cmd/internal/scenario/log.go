package scenario

import (
	"fmt"
	"os"
	"sync"
	"time"
)

const maxLog = 64 << 20

// A logFile has all that one peer printed, each line with the scenario's time. It is safe for concurrent use.
// A failure to write it costs only the log, and never changes a result.
type logFile struct {
	path  string
	began time.Time

	mu      sync.Mutex
	file    *os.File // nil until the first line
	written int
}

func (l *logFile) write(line []byte) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.written > maxLog {
		return
	}
	if l.file == nil {
		l.file, _ = os.Create(l.path)
	}
	n, _ := fmt.Fprintf(l.file, "%8.3f %s\n", time.Since(l.began).Seconds(), line)
	l.written += n
	if l.written > maxLog {
		fmt.Fprintf(l.file, "-- the log ends here, at %d MiB\n", maxLog>>20)
	}
}

// note adds a line of our own.
func (l *logFile) note(text string) { l.write([]byte("-- " + text)) }

func (l *logFile) close() {
	l.mu.Lock()
	defer l.mu.Unlock()
	_ = l.file.Close()
}

package embedded

import (
	"context"
	"sync"
)

// A SoundPort stands in for a microphone or a speaker. The game's audio thread drives it, in place of a device's.
type SoundPort struct {
	Hertz int

	mu      sync.Mutex
	process func([]float32) // nil unless a session is using the port
}

// Rate returns the sample rate.
func (p *SoundPort) Rate() int { return p.Hertz }

// Run gives the game's samples to process until ctx ends.
func (p *SoundPort) Run(ctx context.Context, process func([]float32)) error {
	p.connect(process)
	<-ctx.Done()
	p.connect(nil)
	return nil
}

// Close does nothing, since the port outlasts a session.
func (p *SoundPort) Close() error { return nil }

func (p *SoundPort) connect(process func([]float32)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.process = process
}

// Process has the session take samples, or fill them, and reports whether there was one to do so.
func (p *SoundPort) Process(samples []float32) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.process != nil {
		p.process(samples)
	}
	return p.process != nil
}

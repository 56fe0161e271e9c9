package sound

// A Stage says whether to run one of the sender's stages.
type Stage uint8

// The values of --echo-cancel, --denoise and --auto-gain.
const (
	Auto Stage = iota
	On
	Off
)

func (s Stage) String() string { return [...]string{"auto", "on", "off"}[s] }

// runs answers for a situation in which Auto means usual.
func (s Stage) runs(usual bool) bool { return s == On || s == Auto && usual }

// A Source describes the input of a voice chain.
type Source struct {
	Rate       int
	Microphone bool // rather than a file, which may have been cleaned already
	Echo       bool // it may hear a loudspeaker whose sound is known
}

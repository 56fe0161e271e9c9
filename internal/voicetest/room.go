package voicetest

import (
	"math"
	"math/rand/v2"
)

// Talk imitates a talker at 16 kHz and -24 dBFS. Unlike Vowels it never repeats: each syllable has
// its own length, loudness, pitch and formants, some start with a hiss, and some end a word.
func Talk(seconds, pitch float64, seed uint64) []float32 {
	const rate = 16000
	random := rand.New(rand.NewPCG(seed, 2))
	between := func(low, high float64) float64 { return low + (high-low)*random.Float64() }
	x := make([]float32, 0, int(seconds*rate))
	for phase := 0.0; len(x) < cap(x); {
		n, hiss := int(between(0.12, 0.3)*rate), int(max(between(-0.1, 0.08), 0)*rate)
		from, to, loudness := pitch*between(0.85, 1.2), pitch*between(0.85, 1.2), between(0.4, 1)
		formants := [...]resonator{newResonator(between(300, 800)), newResonator(between(1000, 2200)), newResonator(between(2400, 3400))}
		pause := int(max(between(-0.3, 0.2), 0) * rate)
		for i := -hiss; i < n+pause && len(x) < cap(x); i++ {
			v := 0.0
			if i < 0 {
				v = 0.03 * random.NormFloat64()
			} else if along := float64(i) / float64(n); along < 1 {
				phase += (from + (to-from)*along) / rate
				source := math.Floor(phase) + 0.01*random.NormFloat64()
				phase -= math.Floor(phase)
				v = math.Sin(math.Pi*along) * (formants[0].next(source) + 0.5*formants[1].next(source) + 0.2*formants[2].next(source))
			}
			x = append(x, float32(loudness*v))
		}
	}
	return AtLevel(x, -24)
}

// A resonator rings at one frequency, about 100 Hz wide.
type resonator struct{ turn, y1, y2 float64 }

func newResonator(hz float64) resonator { return resonator{turn: 2 * math.Pi * hz / 16000} }

func (r *resonator) next(x float64) float64 {
	const radius = 0.98
	r.y1, r.y2 = x*math.Sin(r.turn)+2*radius*math.Cos(r.turn)*r.y1-radius*radius*r.y2, r.y1
	return r.y1
}

// AtLevel scales x in place to an RMS in dBFS, and returns it.
func AtLevel(x []float32, dbfs float64) []float32 {
	gain := float32(math.Pow(10, (dbfs-Level(x))/20))
	for i := range x {
		x[i] *= gain
	}
	return x
}

// Echo is what a microphone hears of x in a room: the direct sound after delay seconds and
// about 9 dB softer, and reflections that die away in 0.3 s. Each seed is another room.
func Echo(x []float32, delay float64, seed uint64) []float32 {
	const rate, reflections = 16000, 60
	random := rand.New(rand.NewPCG(seed, 3))
	y := make([]float32, len(x))
	add := func(seconds, gain float64) {
		late := y[min(int(seconds*rate), len(y)):]
		for i := range late {
			late[i] += float32(gain) * x[i]
		}
	}
	add(delay, 0.3)
	for range reflections {
		after := 0.003 + 0.25*random.Float64()
		add(delay+after, 0.09*random.NormFloat64()*math.Pow(10, -3*after/0.3))
	}
	return y
}

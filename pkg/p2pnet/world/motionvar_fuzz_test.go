package world

import (
	"testing"
	"time"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/delta"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// Whatever a client sends about motion variables, the host holds only what it can save, and a watcher ends with the same.
func FuzzMotionVars(f *testing.F) {
	for _, column := range []delta.Column{{Name: "aim", Kind: delta.Vector, Exponent: 63}, {Name: "head", Kind: delta.Rotation}, {Name: "secret", Kind: delta.Uint}} {
		samples, _ := delta.AppendVars(nil, []*delta.VarSample{{Column: column, ID: 1, Millis: delta.MaxMillis, Parts: [4]int64{-1 << 63}}}, 1000)
		exact := message{Op: opValue, ID: 1, Name: column.Name, Data: []byte("\x61x"), Pose: &exactPose{Millis: 500}}
		f.Add(samples, exact.encode())
	}
	f.Fuzz(func(t *testing.T, samples, reliable []byte) {
		c := cast{}
		simulate(t, Config{}, func(r *rig) {
			sender, watcher := r.join(), r.join()
			o := r.spawn(sender, Spec{})
			r.host.onVars(sender.self, samples)
			if m, err := decodeMessage(reliable); err == nil && m.Op == opValue {
				r.host.onRequest(sender.self, reliable)
			}
			r.run(1500 * time.Millisecond)
			for _, data := range r.host.Object(o.ID()).State().Vars {
				r.ok(value.Check(data))
			}
			r.equal("the watcher's difference", r.difference(watcher), "")

			// Nor does a host harm a client with them.
			watcher.onVars(r.host.self, samples)
			watcher.onChange(r.host.self, reliable)
			r.each(200*ms, func(float64) {
				c[watcher].aim.Get(watcher.Object(o.ID()))
				c[watcher].head.Get(watcher.Object(o.ID()))
			})
		}, c.animated())
	})
}

package bridge

import (
	"encoding/json"
	"errors"
	"fmt"

	"github.com/p2pnet/p2pnet/internal/bridge/command"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/internal/codec"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

type declareMotionArgs struct {
	Name      string  `json:"name" arg:"NAME"`
	Type      string  `json:"type" arg:"TYPE"`
	Precision float64 `json:"precision" arg:"[PRECISION]"`
}

// A motionVar is a world.MotionVar of any type, with its values in CBOR.
type motionVar struct {
	set   func(*world.Object, []byte) error
	drawn func(*world.Object) []byte
}

var motionTypes = map[string]func(*world.World, declareMotionArgs) motionVar{
	"float": newMotionVar[float64], "int": newMotionVar[int64], "uint": newMotionVar[uint64], "bool": newMotionVar[bool],
	"vector": newMotionVar[geom.Vec3], "rotation": newMotionVar[geom.Quat],
}

func newMotionVar[T world.Streamable](w *world.World, args declareMotionArgs) motionVar {
	v := world.NewMotionVar[T](w, args.Name, args.Precision)
	return motionVar{
		set: func(o *world.Object, data []byte) error {
			var value T
			if err := codec.Unmarshal(data, &value); err != nil {
				return fmt.Errorf("%q takes a value of the type %s: %w", args.Name, args.Type, err)
			}
			return v.Set(o, value)
		},
		drawn: func(o *world.Object) []byte {
			data, _ := codec.Marshal(v.Get(o)) // none of these types can fail
			return data
		},
	}
}

func (n *declarations) declareMotion(_ *command.Call, args declareMotionArgs) error {
	declare := motionTypes[args.Type]
	switch {
	case declare == nil:
		return errors.New("the type must be float, int, uint, bool, vector or rotation")
	case args.Precision != 0 && (args.Precision < 1e-12 || args.Precision > 1e12): // the world would say so only at each write
		return errors.New("the precision must be from 1e-12 to 1e12")
	}
	if err := n.claim(args.Name); err != nil {
		return err
	}
	n.motion[args.Name] = declare(n.world, args)
	return nil
}

// drawn returns the motion variables that o has, as they are drawn now.
func (n *declarations) drawn(o *world.Object) map[string]json.RawMessage {
	if n == nil || len(n.motion) == 0 {
		return nil
	}
	values := map[string]json.RawMessage{}
	for name := range o.State().Vars {
		if v, ok := n.motion[name]; ok {
			values[name], _ = events.DescribeVariable(v.drawn(o))
		}
	}
	return values
}

func (n *declarations) isMotion(name string) bool { return n != nil && n.motion[name].set != nil }

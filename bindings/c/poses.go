package main

// #include "p2pnet.h"
import "C"

import (
	"github.com/p2pnet/p2pnet/internal/bridge"
	"github.com/p2pnet/p2pnet/internal/embedded"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

//export goGetPoses
func goGetPoses(handle C.int64_t, first *C.p2pnet_pose, count C.int32_t) C.int32_t {
	return eachPose(handle, first, count, (*embedded.Session).Draw, getPose)
}

//export goSetPoses
func goSetPoses(handle C.int64_t, first *C.p2pnet_pose, count C.int32_t) C.int32_t {
	return eachPose(handle, first, count, (*embedded.Session).Act, setPose)
}

// eachPose takes the bridge by lend, applies f to each pose, and returns for how many that worked.
func eachPose(handle C.int64_t, first *C.p2pnet_pose, count C.int32_t,
	lend func(*embedded.Session, func(*bridge.Bridge) error) error, f func(*bridge.Bridge, *C.p2pnet_pose) error,
) C.int32_t {
	return callOn(handle, func(s *embedded.Session) (done C.int32_t, err error) {
		poses, err := borrow("poses", first, count)
		if err != nil {
			return 0, err
		}
		err = lend(s, func(b *bridge.Bridge) error {
			for i := range poses {
				if err := f(b, &poses[i]); err != nil {
					poses[i].status = codeOf(err)
				} else {
					poses[i].status = 0
					done++
				}
			}
			return nil
		})
		return done, err
	})
}

func getPose(b *bridge.Bridge, p *C.p2pnet_pose) error {
	o, err := b.Object(world.ObjectID(p.id))
	if err != nil {
		return err
	}
	var pose geom.Pose
	if p.flags&C.P2PNET_POSE_LOCAL != 0 {
		pose = o.Local()
	} else {
		pose = o.Pose()
	}
	p.position = [3]C.double{C.double(pose.Pos.X), C.double(pose.Pos.Y), C.double(pose.Pos.Z)}
	p.rotation = [4]C.float{C.float(pose.Rot.X), C.float(pose.Rot.Y), C.float(pose.Rot.Z), C.float(pose.Rot.W)}
	return nil
}

func setPose(b *bridge.Bridge, p *C.p2pnet_pose) error {
	pose := geom.Pose{
		Pos: geom.Vec3{X: float64(p.position[0]), Y: float64(p.position[1]), Z: float64(p.position[2])},
		Rot: geom.Quat{X: float64(p.rotation[0]), Y: float64(p.rotation[1]), Z: float64(p.rotation[2]), W: float64(p.rotation[3])},
	}
	return b.Move(world.ObjectID(p.id), pose, p.flags&C.P2PNET_POSE_TELEPORT != 0)
}

// What the manual's fragments may use without declaring it. Each is checked as part of this file.
package manual

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"net"
	"os"
	"testing"
	"testing/synctest"
	"time"

	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/bluetooth"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/capture"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lan"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/lobby"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/nat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/netsim"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/predict"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/relay"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/steam"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/transfer"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/voicechat"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/ws"
	"github.com/p2pnet/p2pnet/pkg/voice"
	"github.com/p2pnet/p2pnet/pkg/voice/device"
)

var (
	t    *testing.T
	ctx  context.Context
	s    *p2pnet.Session
	w    *world.World
	peer p2pnet.PeerID

	code, token, url string
	running          bool
	arena            geom.Box
	eye, aim         geom.Vec3
	enemies          []*world.Object
	shot             p2pnet.Event[Shot]
)

// The reader's game.
type (
	Keys   struct{}
	Walker struct{ Pos geom.Vec3 }
	Shot   struct {
		From, Dir geom.Vec3
		View      predict.View
	}
)

func addSprite(*world.Object)
func removeSprite(*world.Object)
func damage(*world.Object)
func draw(...any)
func hits(Shot, geom.Pose) bool
func play(*p2pnet.Session, *lobby.Lobby)
func readKeys() Keys
func simulate()
func steer(geom.Pose) geom.Pose
func walk(Walker, Keys) Walker

package cmd

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strconv"
	"strings"

	"github.com/fxamacker/cbor/v2"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/pkg/geom"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

// objectFields are an object in the spawn, world and snapshot events.
type objectFields struct {
	ID       world.ObjectID             `json:"id"`
	Kind     string                     `json:"kind"`
	Owner    p2pnet.PeerID              `json:"owner"`
	Pos      position                   `json:"pos"`
	Rot      rotation                   `json:"rot"`
	Vars     map[string]json.RawMessage `json:"vars"`
	VarsCBOR map[string][]byte          `json:"vars_cbor,omitempty"`
	Name     string                     `json:"name,omitempty"`
	Zone     string                     `json:"zone,omitempty"`
	Avatar   bool                       `json:"avatar,omitempty"`
}

func describeObject(s world.State) objectFields {
	vars := make(map[string]json.RawMessage, len(s.Vars))
	exact := map[string][]byte{}
	for key, value := range s.Vars {
		vars[key] = variableJSON(value)
		if data := exactCBOR(value, vars[key]); data != nil {
			exact[key] = data
		}
	}
	return objectFields{s.ID, s.Kind, s.Owner, positionOf(s.Pose.Pos), rotationOf(s.Pose.Rot), vars, exact, s.Name, s.Zone, s.Avatar}
}

// variableJSON shows any value. The little CBOR that has no JSON form becomes a string in CBOR's own notation.
func variableJSON(value []byte) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	if text, err := valueOf(value); err == nil {
		return text
	}
	notation, err := cbor.Diagnose(value)
	if err != nil {
		notation = fmt.Sprintf("h'%x'", value)
	}
	text, err := json.Marshal(notation)
	must(err)
	return text
}

type (
	position [3]float64
	rotation [4]float64
)

// Adding zero turns -0, which would be printed with its sign, into 0.
func positionOf(v geom.Vec3) position { return position{v.X + 0, v.Y + 0, v.Z + 0} }
func rotationOf(q geom.Quat) rotation { return rotation{q.X + 0, q.Y + 0, q.Z + 0, q.W + 0} }

func (p position) vec3() geom.Vec3 { return geom.Vec3{X: p[0], Y: p[1], Z: p[2]} }
func (r rotation) quat() geom.Quat { return geom.Quat{X: r[0], Y: r[1], Z: r[2], W: r[3]} }

// String is the position to the centimetre, as /move takes it.
func (p position) String() string {
	return rounded(p[0], 2) + " " + rounded(p[1], 2) + " " + rounded(p[2], 2)
}

// String is the rotation in degrees: the yaw, and the pitch and roll if there is any.
func (r rotation) String() string {
	x, y, z, w := r[0], r[1], r[2], r[3]
	degrees := func(radians float64) string { return rounded(radians*180/math.Pi, 0) + "°" }
	yaw := degrees(math.Atan2(2*(w*y+x*z), 1-2*(x*x+y*y)))
	pitch := degrees(math.Asin(min(max(2*(w*x-y*z), -1), 1)))
	roll := degrees(math.Atan2(2*(w*z+x*y), 1-2*(x*x+z*z)))
	if pitch == "0°" && roll == "0°" {
		return yaw
	}
	return yaw + " " + pitch + " " + roll
}

func rounded(x float64, decimals int) string {
	scale := math.Pow10(decimals)
	return strconv.FormatFloat(math.Round(x*scale)/scale+0, 'f', -1, 64)
}

// ownerCell names a peer in a table. A snapshot file has no session, and so no names.
func ownerCell(s *p2pnet.Session, id p2pnet.PeerID) ui.Text {
	if s != nil {
		if peer, _ := s.Peer(id); peer.Name != "" {
			return ui.Sprintf("%d %s", id, ui.Accent(ui.Escape(peer.Name).Cut(11)))
		}
	}
	return ui.Sprintf("%d", id)
}

// variables returns each as KEY=VALUE, sorted.
func (o *objectFields) variables() []ui.Text {
	var pairs []ui.Text
	for _, key := range slices.Sorted(maps.Keys(o.Vars)) {
		pairs = append(pairs, ui.Sprintf("%s=%s", key, []byte(o.Vars[key])))
	}
	return pairs
}

type objectColumn struct {
	heading string
	needed  func(*objectFields) bool // nil for always
	cell    func(*objectFields) ui.Text
}

// objectTable lists objects, without the columns that none of them needs. On a terminal, names are
// shortened and variables wrap; anywhere else an object is one line, with nothing left out.
func objectTable(out *ui.Output, s *p2pnet.Session, objects []objectFields) ui.Text {
	if len(objects) == 0 {
		return ui.Dim("No objects.")
	}
	name := func(text string) ui.Text {
		if out.Interactive() {
			return ui.Escape(text).Cut(16)
		}
		return ui.Escape(text)
	}
	columns := slices.DeleteFunc([]objectColumn{
		{">ID", nil, func(o *objectFields) ui.Text { return ui.Sprintf("%d", o.ID) }},
		{"KIND", nil, func(o *objectFields) ui.Text { return name(o.Kind) }},
		{"NAME", func(o *objectFields) bool { return o.Name != "" }, func(o *objectFields) ui.Text { return name(o.Name) }},
		{"OWNER", nil, func(o *objectFields) ui.Text { return ownerCell(s, o.Owner) }},
		{"ZONE", func(o *objectFields) bool { return o.Zone != "" }, func(o *objectFields) ui.Text { return name(o.Zone) }},
		{"POSITION", nil, func(o *objectFields) ui.Text { return ui.Text(o.Pos.String()) }},
		{"YAW", func(o *objectFields) bool { return math.Abs(o.Rot[3]) < 1 }, func(o *objectFields) ui.Text { return ui.Text(o.Rot.String()) }},
	}, func(c objectColumn) bool {
		return c.needed != nil && !slices.ContainsFunc(objects, func(o objectFields) bool { return c.needed(&o) })
	})
	var headings []string
	for _, c := range columns {
		headings = append(headings, c.heading)
	}
	table, cells := ui.NewTable(headings...), make([]any, len(columns))
	for i := range objects {
		for j, c := range columns {
			cells[j] = c.cell(&objects[i])
		}
		table.Row(cells...)
	}
	if !slices.ContainsFunc(objects, func(o objectFields) bool { return len(o.Vars) > 0 }) {
		return table.Text()
	}
	return withVariables(out, table.Text(), objects)
}

// withVariables adds the last column to a table of objects, or rows beneath each where no room is left for it.
func withVariables(out *ui.Output, table ui.Text, objects []objectFields) ui.Text {
	const gap, leastRoom, hangingIndent = 2, 20, 6
	var rows []ui.Text
	indent, width := 0, math.MaxInt
	for row := range strings.SplitSeq(string(table), "\n") {
		rows = append(rows, ui.Text(row))
		indent = max(indent, ui.Text(row).Width()+gap)
	}
	if out.Interactive() {
		width, _ = out.Size()
	}
	beside := width-indent >= leastRoom
	if !beside {
		indent = hangingIndent
	}
	var lines []ui.Text
	for i, row := range rows {
		var wrapped []ui.Text
		if i > 0 {
			wrapped = objects[i-1].variableLines(max(width-indent, leastRoom))
		} else if beside {
			wrapped = []ui.Text{ui.Bold("VARIABLES")}
		}
		if beside && len(wrapped) > 0 {
			row, wrapped = row+ui.Text(strings.Repeat(" ", indent-row.Width()))+wrapped[0], wrapped[1:]
		}
		lines = append(lines, row)
		for _, more := range wrapped {
			lines = append(lines, ui.Text(strings.Repeat(" ", indent))+more)
		}
	}
	return ui.Join(lines, "\n")
}

// variableLines fills lines of that width with the variables, and shortens one that is wider.
func (o *objectFields) variableLines(width int) []ui.Text {
	pairs := o.variables()
	for i := range pairs {
		pairs[i] = pairs[i].Cut(width)
	}
	return ui.Fill(pairs, width)
}

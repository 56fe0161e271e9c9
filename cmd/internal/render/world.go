package render

import (
	"cmp"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/p2pnet/p2pnet/cmd/internal/ui"
	"github.com/p2pnet/p2pnet/internal/bridge/events"
	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world"
)

func objectName(kind string, id world.ObjectID) ui.Text {
	if id == 0 {
		return "the world"
	}
	return ui.Sprintf("%s %s", kind, ui.Bold(id))
}

// changeText has the events that can come in bursts.
func (p *Printer) changeText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Spawn:
		text := ui.Sprintf("%s %s at %v, owned by %s", ui.Good("+"), objectName(e.Kind, e.ID), e.Pos, p.name(e.Owner))
		return text + either(len(e.Vars) > 0, ": "+p.shorten(ui.Join(variables(events.Object(e)), " ")), "")
	case events.Despawn:
		if e.ID == 0 {
			return ui.Sprintf("* the host shows no level object %s", ui.Bold(e.Name))
		}
		return ui.Sprintf("%s %s is gone", ui.Bad("-"), objectName(e.Kind, e.ID))
	case events.Var:
		if e.Hidden {
			return ui.Sprintf("~ %s: %s can no longer be read", objectName(e.Kind, e.ID), e.Key)
		}
		return ui.Sprintf("~ %s: %s set %s to %s", objectName(e.Kind, e.ID), p.name(e.From), e.Key, p.shorten(ui.Escape(string(e.Value))))
	case events.Owner:
		return ui.Sprintf("~ %s now belongs to %s", objectName(e.Kind, e.ID), p.name(e.Owner))
	case events.Parent:
		if e.Parent == 0 {
			return ui.Sprintf("~ %s was detached at %v", objectName(e.Kind, e.ID), e.Pos)
		}
		return ui.Sprintf("~ %s is attached to object %s", objectName(e.Kind, e.ID), ui.Bold(e.Parent))
	case events.Holder:
		if e.Holder == 0 {
			return ui.Sprintf("~ %s is free", objectName(e.Kind, e.ID))
		}
		return ui.Sprintf("~ %s is held by %s", objectName(e.Kind, e.ID), p.name(e.Holder))
	case events.Correction:
		return ui.Sprintf("%s %s was put at %v: %s", ui.Warn("!"), objectName(e.Kind, e.ID), e.Pos, e.Message)
	case events.Stopped:
		return ui.Sprintf("~ %s is now at %v", objectName(e.Kind, e.ID), e.Pos)
	}
	return ""
}

func (p *Printer) shorten(value ui.Text) ui.Text {
	const longestValue = 40 // columns
	return either(p.Out.Interactive(), value.Cut(longestValue), value)
}

func (p *Printer) worldText(e events.Event) ui.Text {
	switch e := e.(type) {
	case events.Motion:
		state := ui.Sprintf("%s %s", e.Mode, ui.Dim(fmt.Sprintf("(%.0f ms behind, %d buffered)", e.Delay, e.Buffered)))
		if e.Mode == world.Resting.String() {
			state = "resting"
		} else if e.Delay == 0 {
			state = "moving"
		}
		return ui.Sprintf("  %s at %v, %s", objectName(e.Kind, e.ID), e.Pos, state)
	case events.World:
		return ObjectTable(p.Out, func(id p2pnet.PeerID) ui.Text { return PeerCell(p.Session, id) }, e.Objects) + RootLines(e.RootVars)
	case events.Zone:
		return ui.Sprintf("* %s %s zone %s", p.name(e.Peer), either(e.Member, "is in", "has left"), ui.Bold(e.Name))
	case events.ZoneEdited:
		if e.ID != 0 {
			return ui.Sprintf("~ %s is in %s", objectName(e.Kind, e.ID), either(e.Name == "", "no zone", "zone "+ui.Bold(e.Name)))
		}
		return ui.Sprintf("%s zone %s", either(e.Removed, ui.Bad("-"), ui.Good("+")), ui.Bold(e.Name))
	case events.Zones:
		return either(len(e.Zones) == 0, ui.Dim("No zones."), p.zoneTable(e.Zones))
	}
	return ""
}

func (p *Printer) zoneTable(zones []events.ZoneInfo) ui.Text {
	table := ui.NewTable("ZONE", "BOX", "MEMBERS")
	for _, z := range zones {
		box := "-"
		if z.Box != nil {
			box = fmt.Sprintf("%v to %v", z.Box[0], z.Box[1])
		}
		var members []ui.Text
		for _, peer := range z.Members {
			members = append(members, p.name(peer))
		}
		table.Row(ui.Escape(z.Name)+either(z.Parent != "", ui.Dim(" in "+z.Parent), ""), box, cmp.Or(ui.Join(members, ", "), "-"))
	}
	return table.Text()
}

// variables returns each as KEY=VALUE, sorted.
func variables(o events.Object) []ui.Text {
	var pairs []ui.Text
	for _, key := range slices.Sorted(maps.Keys(o.Vars)) {
		pairs = append(pairs, ui.Sprintf("%s=%s", key, []byte(o.Vars[key])))
	}
	return pairs
}

type objectColumn struct {
	heading string
	needed  func(*events.Object) bool // nil for always
	cell    func(*events.Object) ui.Text
}

// ObjectTable lists objects, without the columns that none of them needs. On a terminal, names are
// shortened and variables wrap; anywhere else an object is one line, with nothing left out.
func ObjectTable(out *ui.Output, peerCell func(p2pnet.PeerID) ui.Text, objects []events.Object) ui.Text {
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
		{">ID", nil, func(o *events.Object) ui.Text { return ui.Sprintf("%d", o.ID) }},
		{"KIND", nil, func(o *events.Object) ui.Text { return name(o.Kind) }},
		{"NAME", func(o *events.Object) bool { return o.Name != "" }, func(o *events.Object) ui.Text { return name(o.Name) }},
		{"OWNER", nil, func(o *events.Object) ui.Text { return peerCell(o.Owner) }},
		{"HELD", func(o *events.Object) bool { return o.Holder != 0 }, func(o *events.Object) ui.Text { return either(o.Holder != 0, ui.Text("yes"), "") }},
		{">PARENT", func(o *events.Object) bool { return o.Parent != 0 }, func(o *events.Object) ui.Text { return either(o.Parent != 0, ui.Sprintf("%d", o.Parent), "") }},
		{"ZONE", func(o *events.Object) bool { return o.Zone != "" }, func(o *events.Object) ui.Text { return name(o.Zone) }},
		{"POSITION", nil, func(o *events.Object) ui.Text { return ui.Text(o.Pos.String()) }},
		{"YAW", func(o *events.Object) bool { return math.Abs(o.Rot[3]) < 1 }, func(o *events.Object) ui.Text { return ui.Text(o.Rot.String()) }},
	}, func(c objectColumn) bool {
		return c.needed != nil && !slices.ContainsFunc(objects, func(o events.Object) bool { return c.needed(&o) })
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
	if !slices.ContainsFunc(objects, func(o events.Object) bool { return len(o.Vars) > 0 }) {
		return table.Text()
	}
	return withVariables(out, table.Text(), objects)
}

// withVariables adds the last column to a table of objects, or rows beneath each where no room is left for it.
func withVariables(out *ui.Output, table ui.Text, objects []events.Object) ui.Text {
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
			wrapped = VariableLines(objects[i-1], max(width-indent, leastRoom))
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

// VariableLines fills lines of that width with the variables, and shortens one that is wider.
func VariableLines(o events.Object, width int) []ui.Text {
	pairs := variables(o)
	for i := range pairs {
		pairs[i] = pairs[i].Cut(width)
	}
	return ui.Fill(pairs, width)
}

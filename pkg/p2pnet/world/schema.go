package world

import (
	"fmt"

	"github.com/p2pnet/p2pnet/pkg/p2pnet"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/world/internal/value"
)

// schema is what this peer's game has declared, and so which values and writers its variables accept.
type schema struct {
	vars        map[string]*varDecl
	events      map[string]*eventDecl
	objectLimit int // bytes of one object's variables, and of one event
}

func newSchema(limits p2pnet.Limits) schema {
	return schema{vars: map[string]*varDecl{}, events: map[string]*eventDecl{}, objectLimit: min(value.MaxSize, limits.Message/4)}
}

func (s *schema) declare(name string, list bool, access []Access, check func(edit) error) *varDecl {
	d := &varDecl{name: name, list: list, check: check, err: checkName("variable", name)}
	for _, a := range access {
		d.access |= a
	}
	if s.vars[name] != nil {
		d.err = fmt.Errorf("%w: variable %q is declared twice", p2pnet.ErrNameClash, name)
	}
	if d.err == nil {
		s.vars[name] = d
	}
	return d
}

func (s *schema) access(name string, c *cell) (access Access) {
	if d := s.vars[name]; d != nil {
		access = d.access
	}
	if c != nil {
		access |= c.access
	}
	return access
}

func (s *schema) checkObjectSize(size int) error {
	if size > s.objectLimit {
		return fmt.Errorf("%w: one object's variables may take %d bytes", p2pnet.ErrTooLarge, s.objectLimit)
	}
	return nil
}

// checkEdit refuses data that is not CBOR, or not of the declared type.
func (s *schema) checkEdit(name string, e edit) error {
	if e.Op == value.Remove {
		return nil
	}
	if err := value.Check(e.Data); err != nil {
		return err
	}
	if d := s.vars[name]; d != nil {
		if err := d.check(e); err != nil {
			return fmt.Errorf("%w value for %q: %w", ErrInvalid, name, err)
		}
	}
	return nil
}

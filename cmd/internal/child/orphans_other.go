//go:build !linux

package child

// AdoptOrphans does nothing here: only Linux hands a process the descendants that have left their process group.
func AdoptOrphans() (kill func()) { return func() {} }

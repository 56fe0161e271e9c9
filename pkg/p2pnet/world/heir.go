package world

// needCurrentHeir notes, on the host, that the world now has state which the first release would drop.
func (r *replica) needCurrentHeir() { r.session.NeedRevision(compactRevision) }

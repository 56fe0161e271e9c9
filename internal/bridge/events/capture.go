package events

// CaptureSaved says that the command capture has written its file.
type CaptureSaved struct {
	Path    string `json:"path"`
	MovedTo string `json:"moved_to,omitempty"` // the new name of the file that was there
}

// CaptureError says that the session goes on without the file that it was being captured to.
type CaptureError struct {
	Message string `json:"message"`
}

func (CaptureSaved) name() string { return "capture_saved" }
func (CaptureError) name() string { return "capture_error" }

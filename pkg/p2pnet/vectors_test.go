package p2pnet

import (
	"bytes"
	"reflect"
	"testing"

	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/vectors"
	"github.com/p2pnet/p2pnet/pkg/p2pnet/internal/wire"
)

func TestSnapshotFileMatchesTheManual(t *testing.T) {
	v := vectors.Read(t, "../../docs/spec/files.md", "vector snapshot")[0]
	snapshot := &Snapshot{[]Section{{ID: wire.Hash("score"), Name: "score", Data: []byte("42")}}}
	file, err := snapshot.encodeFile()
	if err != nil {
		t.Fatal(err)
	}
	v.Expect(t, "file", file)
	if read, err := readSnapshot(bytes.NewReader(v.Bytes(t, "file"))); err != nil || !reflect.DeepEqual(read, snapshot) {
		t.Errorf("it reads as %+v, %v", read, err)
	}
}
